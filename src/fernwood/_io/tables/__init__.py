"""Table files (CSV, gzipped CSV, Parquet) as typed columns; see `docs/table-files.md`."""

from fernwood._io.tables.sheet import Sheet, open_table

__all__ = ["Sheet", "open_table"]
