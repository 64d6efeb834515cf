"""The tasks of maintenance. Each step returns a line that says what it did."""

from contextlib import closing
from pathlib import Path
from typing import Any

from ..archive.admin import gc
from ..archive.analytics.digest import digest, figures_only
from ..archive.analytics.sql_process import SqlChild
from ..archive.backup import create
from ..archive.config import load_settings
from ..archive.store import history
from .failures import redacting
from .policy import archive_task


@archive_task("backup")
def back_up(root: Path) -> str:
    """Bring the backup in `backup_folder` up to date."""
    with redacting():
        folder = load_settings(root).backup_folder
        if folder is None:
            return "Skipped: backup_folder is not set."
        create.backup(root, folder)
        return f"Made in {folder}."


@archive_task("gc")
def collect_garbage(root: Path) -> str:
    """Mend damaged blobs, and free the bytes that nothing refers to."""
    with redacting():
        return f"{gc.collect(root).freed_bytes:,} bytes freed."


@archive_task("prune history")
def prune_history(root: Path) -> str:
    """Drop old runs from the run history."""
    with redacting():
        return f"{history.prune(root):,} runs dropped."


@archive_task("checkpoint")
def checkpoint(root: Path) -> str:
    """Fold each write-ahead log back into its database."""
    with redacting():
        gc.checkpoint(root)
        return "Done."


@archive_task("digest")
def sum_up_week(root: Path) -> list[dict[str, Any]]:
    """Work out the figures of the last seven days. They hold no text from a transcript."""
    with redacting(), closing(SqlChild(root)) as sql:
        return figures_only(sql.call(digest, None, {}))
