"""Whether a folder may take a backup. A poorer state never replaces a richer one unasked."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors import UsageError
from ..repair import backup_manifest
from ..repair.backup_manifest import INVENTORY, Inventory
from ..store import catalog, durable_db, encryption
from ..store.statements import statements
from . import restore

SQL = statements(__file__)
_DRIVES_APPEAR_IN = [Path(folder) for folder in ("/run/media", "/media", "/mnt", "/Volumes")]


def last_backup(source: sqlite3.Connection, folder: Path, *, force: bool) -> Inventory | None:
    """Return the backup of this archive that the folder holds, if any. Raises if the folder must not be written to."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. A backup needs a folder.")
    names, links = restore.contents(folder)
    if links:
        raise UsageError(f"{folder / links[0]} is a link, which a backup cannot hold. Choose another folder.")
    if INVENTORY not in names:
        if names and folder not in backup_manifest.backup_folders(source):
            raise UsageError(f"{folder} holds other files. A backup needs a new or empty folder.")
        sign = None if force else _sign_of_missing_drive(source, folder)
        if sign:
            raise UsageError(f"{sign} Is its drive plugged in? To start a new backup at {folder}, add --force.")
        return None
    last = backup_manifest.read(folder)
    if not source.execute(SQL["has_backup"], {"snapshot": last.snapshot}).fetchone():
        raise UsageError(
            f"{folder} holds a backup of another archive, or of a later state of this one, and would lose it. "
            "Choose another folder, or bring that one back with `threadkeep restore`."
        )
    return last


def key_for(source: sqlite3.Connection, folder: Path, last: Inventory | None, *, encrypt: bool) -> str | None:
    """Return the key to encrypt this backup with, or None for a plain one."""
    # It is noted, so that neither an interrupted first backup nor a new drive leads to a plain one.
    wish = f"encrypt backups in {os.fsencode(folder).hex()}"
    if last and encrypt and not last.key_id:
        raise UsageError(f"{folder} holds a backup that is not encrypted. For an encrypted one, choose a new folder.")
    if last:
        key = backup_manifest.key_of(folder, last)
    else:
        key = encryption.key_in_use() if encrypt or catalog.noted(source, wish) else None
    if key:
        catalog.remembered(source, wish, "yes")
    return key


def _sign_of_missing_drive(source: sqlite3.Connection, folder: Path) -> str | None:
    if folder.is_dir() and any(folder.iterdir()):  # A backup was begun here, and interrupted.
        return None
    existing = next((path for path in (folder, *folder.parents) if path.exists()), None)
    if existing is None:
        return f"There is no {folder.anchor}."
    absent = [path for path in folder.parents if not path.exists()]
    mount_point = _empty_folder_above(folder)
    for earlier in backup_manifest.backup_folders(source, finished_only=True):
        was_beside = mount_point is not None and earlier.is_relative_to(mount_point)
        if earlier == folder or was_beside or any(earlier.is_relative_to(path) for path in absent):
            return f"The backup that was made at {earlier} is not there."
    for base in _DRIVES_APPEAR_IN:
        if existing.is_relative_to(base) and existing.stat().st_dev == base.parent.stat().st_dev:
            return f"Nothing is mounted at {existing}, so the backup would be on this machine's own disk."
    return None


def _empty_folder_above(folder: Path) -> Path | None:
    """Find the folder that would hold this one, if it is as empty as a mount point without its drive."""
    holder = next((path for path in (folder, *folder.parents) if path.exists()), None)
    if holder == folder:
        holder = folder.parent
    if holder is None or not holder.is_dir() or os.path.ismount(holder):
        return None
    return holder if all(path == folder for path in holder.iterdir()) else None


def rows_lost(root: Path, folder: Path, last: Inventory) -> int:
    """Count the backup's notes, tags and the like that are missing from a user.db that did not come from it."""
    with (
        durable_db.connect(root, "user") as ours,
        closing(backup_manifest.open_tier(folder, last.snapshot, "user")) as theirs,
    ):
        if ours.execute(SQL["has_backup"], {"snapshot": last.snapshot}).fetchone():
            return 0
        try:
            tables = [table for (table,) in theirs.execute(SQL["user_tables"])]
            queries = [_select_all(theirs, table) for table in tables]
            rows = {query: set(theirs.execute(query)) for query in queries}
        except sqlite3.DatabaseError:  # A damaged copy holds nothing to lose.
            return 0
        return sum(len(rows[query] - set(ours.execute(query))) for query in queries)


def _select_all(db: sqlite3.Connection, table: str) -> str:
    """Write a query for the columns that the table has in this database. A later version may have more."""
    columns = ", ".join(f'"{name}"' for (name,) in db.execute(SQL["columns"], {"table": table}))
    return f'SELECT {columns} FROM "{table}"'


def may_descend(root: Path, folder: Path, last: Inventory) -> bool:
    """Whether user.db may come from the backup, so that its user deleted the missing rows on purpose.

    Format 1 did not note its backups in user.db. There, only an empty user.db is known not to descend from one.
    """
    with (
        durable_db.connect(root, "user") as ours,
        closing(backup_manifest.open_tier(folder, last.snapshot, "user")) as theirs,
    ):
        if durable_db.version(theirs) > 1:
            return False
        tables = [table for (table,) in theirs.execute(SQL["user_tables"])]
        return any(ours.execute(f'SELECT 1 FROM "{table}"').fetchone() for table in tables)
