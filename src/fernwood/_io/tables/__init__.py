"""Table files (CSV, workbooks, Parquet) as typed columns; see `docs/table-files.md`."""
