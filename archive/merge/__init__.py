"""Merging archives: another archive or its backup, and the folder that several machines share."""
