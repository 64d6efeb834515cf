"""Stages 2 and 3: turn stored bytes into Arrow packages, one bounded chunk at a time."""
