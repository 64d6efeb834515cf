"""ops.db: past runs and their stage timings. It can be deleted at any time."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...schemas.tallies import Tally
from .. import times
from ..errors import DamagedError
from .durable_db import open_database, transaction, version
from .statements import ddl, statements

SQL = statements(__file__)
SCHEMA_VERSION = 1
KEPT_DAYS = 90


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
    root: Path, command: str, flow_run_id: str | None, started_at: int, summary: Tally, error: str | None
) -> None:
    run = {"command": command, "flow_run_id": flow_run_id, "started_at": started_at, "error": error}
    run |= {"failed": len(summary.failed)}
    # On a full disk, the failure to report is the run's own.
    with suppress(sqlite3.Error, OSError), connect(root) as db, transaction(db):
        (run_id,) = db.execute(SQL["add_run"], vars(summary) | run).fetchone()
        db.executemany(SQL["add_timing"], [dict(vars(timing), run=run_id) for timing in summary.stages])


def runs(root: Path, limit: int) -> list[dict[str, Any]]:
    """The newest first, each with the fields of a `Run`."""
    if not (root / "ops.db").exists():
        return []
    try:
        with connect(root) as db:
            db.row_factory = sqlite3.Row
            return [_run(db, dict(row)) for row in db.execute(SQL["runs"], (limit,)).fetchall()]
    except sqlite3.DatabaseError as error:
        raise DamagedError(f"{root / 'ops.db'}: {error}. It holds only past runs, and can be deleted.") from None


def _run(db: sqlite3.Connection, row: dict[str, Any]) -> dict[str, Any]:
    stages = [dict(timing) for timing in db.execute(SQL["timings"], (row["run_id"],))]
    return row | {"started_at": times.to_datetime(row["started_at"]), "stages": stages}


def prune(root: Path) -> int:
    """Drop the runs of more than `KEPT_DAYS` ago, and count them."""
    before = (times.now() - KEPT_DAYS * 86_400 * 1_000_000,)
    with connect(root) as db, transaction(db):
        db.execute(SQL["prune_timings"], before)
        return db.execute(SQL["prune_runs"], before).rowcount
