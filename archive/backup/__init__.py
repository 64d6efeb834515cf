"""Taking a backup, verifying it and bringing it back."""
