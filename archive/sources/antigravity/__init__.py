"""The files of Antigravity."""
