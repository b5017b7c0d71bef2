"""Table files (CSV, workbooks, Parquet) as typed columns; see `docs/table-files.md`."""

from .table_file import Sheet, open_table

__all__ = ["Sheet", "open_table"]
