"""What the user adds. It lives in user.db, hangs on public ids, and never waits for the pipeline."""
