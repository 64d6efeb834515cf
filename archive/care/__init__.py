"""Care of the archive: backups, forgetting, garbage and health."""
