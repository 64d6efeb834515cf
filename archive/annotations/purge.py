"""Removing what the user added to sessions that are being forgotten."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from ..errors import LockedError
from ..store import durable_db
from ..store.statements import statements


def purge(root: Path, sessions: Iterable[int]) -> None:
    """Afterwards no byte of these sessions' notes or text is in user.db or its log. It is safe to repeat."""
    with durable_db.connect(root, "user") as db:
        purge_database(db, sessions)


def purge_database(db: sqlite3.Connection, sessions: Iterable[int]) -> None:
    sql = statements(__file__)
    db.execute(sql["doomed"])
    with durable_db.transaction(db):
        db.executemany(sql["doom"], [(session,) for session in sessions])
        for statement in sql["delete"].split(";"):
            db.execute(statement)
    db.execute("VACUUM")
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise LockedError("Another program is reading user.db, so its log still holds the notes. Try again.")
