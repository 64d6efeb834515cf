"""Removing what the user added to sessions that are being forgotten."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from ..errors import LockedError
from ..store import durable_db
from ..store.statements import statements

SQL = statements(__file__)
_FIRST_VERSION_WITH_EDITS = 3


def purge(root: Path, sessions: Iterable[int]) -> None:
    """Erase these sessions' notes and text from user.db and its log. It is safe to repeat."""
    with durable_db.connect(root, "user") as db:
        purge_database(db, sessions)


def purge_database(db: sqlite3.Connection, sessions: Iterable[int]) -> None:
    db.execute(SQL["create_list"])
    with durable_db.transaction(db):
        db.executemany(SQL["add_to_list"], [{"session": session} for session in sessions])
        deletions = SQL["delete"].split(";")
        if durable_db.version(db) >= _FIRST_VERSION_WITH_EDITS:  # A backup's snapshot can be older.
            deletions += SQL["delete_edits"].split(";")
        for statement in deletions:
            db.execute(statement)
    db.execute("VACUUM")
    is_busy, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise LockedError("Another program is reading user.db, so its log still holds the notes. Try again.")
