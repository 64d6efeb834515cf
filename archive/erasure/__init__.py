"""Keeping forgotten sessions out of the raw bytes."""
