"""Table files (CSV, workbooks, Parquet) as typed columns; see `docs/reference/table-files.md`."""
