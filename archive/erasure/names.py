"""Removing the names of forgotten files and folders from everything that notes a path."""

import json
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from ..parse.heads import portable
from ..store import durable_db
from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
_RUN_HISTORIES = ("ops.db", "prefect/prefect.db")
_LOGS = ("prefect/server.log", "prefect/up.log")


def remove_from_runs(root: Path, paths: Iterable[str]) -> None:
    """Remove these files' names from past runs, which note the paths that they were given or that failed."""
    names = {os.sep + portable(path).name for path in paths}
    forms = {form for name in names for form in (name, json.dumps(name)[1:-1])}
    if not forms:
        return
    for name in _RUN_HISTORIES:
        if (root / name).exists():
            with suppress(sqlite3.DatabaseError), closing(durable_db.open_database(root / name)) as db:
                _replace_everywhere(db, forms)
    for name in _LOGS:
        log = root / name
        if log.exists() and any(form.encode() in log.read_bytes() for form in forms):
            log.write_bytes(b"")


def _replace_everywhere(db: sqlite3.Connection, names: set[str]) -> None:
    before = db.total_changes
    for table, column in db.execute(SQL["text_columns"]).fetchall():
        db.executemany(SQL["replace"].format(table=table, column=column), [{"name": name} for name in names])
    if db.total_changes > before:
        db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def remove_from_catalog(source: sqlite3.Connection, index: Connection, sessions: Iterable[int]) -> None:
    """Delete the rows of files of which nothing is kept, and of working folders that no session has any more."""
    folders = json.dumps([cwd for (cwd,) in index.execute(SQL["folders_in_use"])])
    with durable_db.transaction(source):
        source.execute(SQL["drop_unkept_files"])
        source.execute(SQL["drop_places"], {"folders": folders})
        source.executemany(SQL["drop_session_places"], [{"session": session} for session in sessions])
    source.execute("VACUUM")  # The standard library's SQLite may be one that leaves scraps of deleted rows.
