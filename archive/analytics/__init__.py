"""Read-only SQL over the archive, on DuckDB."""
