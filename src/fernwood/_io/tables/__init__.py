"""Table files (CSV, workbooks, Parquet) as typed columns; see `docs/table-files.md`."""

from .reader import TableReader, open_table

__all__ = ["TableReader", "open_table"]
