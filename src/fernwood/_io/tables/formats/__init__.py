"""Reading the cells of CSV files, workbooks and Parquet files, before any has a type."""
