"""ops.db: past runs and their stage timings. It can be deleted at any time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from threadkeep.archive.store.durable import open_database, transaction, version
from threadkeep.archive.store.statements import ddl, statements
from threadkeep.schemas.results import Summary

SQL = statements(__file__)
SCHEMA_VERSION = 1


@contextmanager
def connect(root: Path) -> Iterator[sqlite3.Connection]:
    with closing(open_database(root / "ops.db")) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        if not version(db):
            db.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN; {ddl('ops')} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT"
            )
        yield db


def record(
    root: Path, command: str, flow_run_id: str | None, started_at: int, summary: Summary, error: str | None
) -> None:
    run = {"command": command, "flow_run_id": flow_run_id, "started_at": started_at, "error": error}
    # On a full disk, the failure to report is the run's own.
    with suppress(sqlite3.Error, OSError), connect(root) as db, transaction(db):
        (run_id,) = db.execute(SQL["add_run"], dict(summary) | run).fetchone()
        db.executemany(SQL["add_timing"], [dict(timing, run=run_id) for timing in summary.stages])
