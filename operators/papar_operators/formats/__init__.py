"""The general formats: binary, text, CSV, rows and Parquet."""
