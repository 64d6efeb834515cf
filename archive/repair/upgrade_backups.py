"""The backups that an upgrade leaves inside the archive folder."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ..errors import ThreadkeepError
from ..store.statements import statements
from . import backup_manifest

logger = logging.getLogger(__name__)
SQL = statements(__file__)
_NAME = "before-upgrade"


def folder_for(root: Path, versions: Iterable[tuple[str, int]]) -> Path:
    """Name the backup of an archive whose tiers have these versions."""
    tiers = "-".join(f"{tier}{number}" for tier, number in versions)
    return root / "backups" / f"{_NAME}-{tiers}"


def remove_outdated(root: Path, source: sqlite3.Connection, forgotten: Iterable[int]) -> None:
    """Delete each one that was taken before one of these sessions was forgotten. No later backup replaces them."""
    for folder in (root / "backups").glob(f"{_NAME}-*"):
        if folder.is_symlink() or not folder.is_dir() or set(forgotten) <= _forgotten_in(folder):
            continue
        shutil.rmtree(folder)
        source.execute(SQL["drop_backup"], {"folder": os.fsencode(folder)})
        logger.info("Removed %s, which held a forgotten session", folder)


def _forgotten_in(folder: Path) -> set[int]:
    try:
        snapshot = backup_manifest.read(folder).snapshot
        with closing(backup_manifest.open_tier(folder, snapshot, "user")) as user:
            return {session for (session,) in user.execute(SQL["forgotten"])}
    except (ThreadkeepError, sqlite3.Error):  # Its removal was interrupted, or it is damaged.
        return set()
