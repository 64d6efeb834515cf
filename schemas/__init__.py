"""Shapes shared by every layer: records, Arrow tables, DDL, settings and results."""
