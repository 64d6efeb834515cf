"""The step that callers run first: bring an older archive up to date, and build its index if that cannot be read."""

import os
import sqlite3
import sys
import time
from pathlib import Path

from ..config import locate
from ..errors import DamagedError
from ..store import durable_db, generations

_POLL_SECONDS = 0.1


def open_root(folder: str | os.PathLike[str] | None = None) -> Path:
    """Find the archive folder. Refuses a newer archive and upgrades an older one."""
    root = locate(folder)
    upgrade_tiers(root)
    return root


def upgrade_tiers(root: Path) -> None:
    """Migrate source.db and user.db, behind a verified backup."""
    try:
        if not durable_db.is_outdated(root):
            return
    except (DamagedError, sqlite3.DatabaseError):  # Whatever needs the tier will say so, and `doctor` must still run.
        return
    from ..backup.create import before_upgrade  # These would slow the start of every command.
    from ..erasure import format_1

    durable_db.upgrade(root, before_upgrade)
    with durable_db.connect(root, "source") as source:
        format_1.learn_messages(root, source)  # Before any pass can read a fork of a forgotten session.


def with_index(root: Path) -> Path:
    """Return `root` once its index can be read. One that is missing, damaged or too old is built first."""
    fault = generations.current_fault(root)
    if fault is None:
        return root
    from ..pipeline import run  # These would slow the start of every command.
    from ..store import lock

    if lock.is_mine(root):
        return root
    print(f"The index {fault}, so it is being built from the archive's raw bytes.", file=sys.stderr)
    # The lock's holder builds one, and a first ingest is readable long before it ends.
    while lock.is_held(root) and generations.current_fault(root):
        time.sleep(_POLL_SECONDS)
    if generations.current_fault(root):
        upgrade_tiers(root)
        with run.begin(root, "rebuild", None) as current:
            current.run()
    return root
