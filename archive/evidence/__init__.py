"""What agents claimed, set against what happened."""
