"""What the user adds. It lives in user.db."""
