"""The archive's files and databases. Only this package opens SQLite connections."""
