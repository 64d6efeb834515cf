"""The tasks of maintenance."""

from pathlib import Path

from threadkeep.archive.care import backup, gc
from threadkeep.archive.store import history
from threadkeep.tasks.stages import run_as_task


def back_up(root: Path, folder: Path) -> None:
    run_as_task("backup", lambda: backup.backup(root, folder))


def collect_garbage(root: Path) -> int:
    """The bytes that it freed."""
    return int(run_as_task("gc", lambda: gc.collect(root)).freed_bytes)


def prune_history(root: Path) -> int:
    return int(run_as_task("prune history", lambda: history.prune(root)))


def checkpoint(root: Path) -> None:
    run_as_task("checkpoint", lambda: gc.checkpoint(root))
