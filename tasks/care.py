"""The tasks of maintenance."""

from pathlib import Path

from ..archive.admin import gc
from ..archive.backup import create
from ..archive.store import history
from .stages import run_as_task


def back_up(root: Path, folder: Path) -> None:
    run_as_task("backup", lambda: create.backup(root, folder))


def collect_garbage(root: Path) -> int:
    """The bytes that it freed."""
    return int(run_as_task("gc", lambda: gc.collect(root)).freed_bytes)


def prune_history(root: Path) -> int:
    return int(run_as_task("prune history", lambda: history.prune(root)))


def checkpoint(root: Path) -> None:
    run_as_task("checkpoint", lambda: gc.checkpoint(root))
