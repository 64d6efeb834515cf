"""The library. It knows nothing of Prefect or of the command line."""
