"""Prefect tasks: one library call each, with its retry policy."""
