"""ops.db: past runs and their stage timings. It can be deleted at any time."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...schemas.tallies import Tally
from .. import times
from ..errors import DamagedError
from .durable_db import open_database, transaction, version
from .lock import is_held
from .statements import ddl, statements

SQL = statements(__file__)
SCHEMA_VERSION = 2
KEPT_DAYS = 90
UNFINISHED = "Still running."
INTERRUPTED = "Interrupted."
_UPDATE_SECONDS = 1.0


@contextmanager
def connect(root: Path) -> Iterator[sqlite3.Connection]:
    with closing(open_database(root / "ops.db")) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        if version(db) < SCHEMA_VERSION:
            db.execute("PRAGMA journal_mode = WAL")
            script = SQL["upgrade"] if version(db) else ddl("ops")
            db.executescript(f"BEGIN; {script} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT")
        yield db


class Entry:
    """One run's row, which is written again as the run goes on."""

    def __init__(self, root: Path, command: str, started_at: int | None = None) -> None:
        self.began = time.perf_counter()
        self.flow_run_id: str | None = None
        self._root = root
        self._command = command
        self._started_at = started_at or times.now()
        self._run_id: int | None = None
        self._saved_at = self.began

    def save(self, summary: Tally, error: str | None) -> None:
        row = vars(summary) | {
            "id": self._run_id,
            "command": self._command,
            "flow_run_id": self.flow_run_id,
            "started_at": self._started_at,
            "failed": len(summary.failed),
            "error": error,
        }
        # On a full disk, the failure to report is the run's own.
        with suppress(sqlite3.Error, OSError), connect(self._root) as db, transaction(db):
            if error == UNFINISHED:  # This run has the lock, so no other is running.
                db.execute(SQL["replace_error"], {"old": UNFINISHED, "new": INTERRUPTED})
            (self._run_id,) = db.execute(SQL["save_run"], row).fetchone()
            db.execute(SQL["clear_timings"], {"run": self._run_id})
            db.executemany(SQL["add_timing"], [dict(vars(timing), run=self._run_id) for timing in summary.stages])
        self._saved_at = time.perf_counter()

    def update(self, figures: Callable[[], Tally]) -> None:
        """Note how far a listed run has come, now and then."""
        if self._run_id and time.perf_counter() - self._saved_at >= _UPDATE_SECONDS:
            self.save(figures(), UNFINISHED)


def note_crash(root: Path, command: str, flow_run_id: str, started_at: int) -> None:
    """List a flow run that was killed, even one that had not got the lock yet."""
    with connect(root) as db:
        db.execute(SQL["interrupt_flow_run"], {"id": flow_run_id, "old": UNFINISHED, "new": INTERRUPTED})
        is_listed = db.execute(SQL["has_flow_run"], {"id": flow_run_id}).fetchone()
    if not is_listed:
        entry = Entry(root, command, started_at)
        entry.flow_run_id = flow_run_id
        entry.save(Tally(), INTERRUPTED)


def runs(root: Path, limit: int) -> list[dict[str, Any]]:
    """The newest first, each with the fields of a `Run`."""
    if not (root / "ops.db").exists():
        return []
    try:
        with connect(root) as db:
            _close_dead_runs(root, db)
            db.row_factory = sqlite3.Row
            return [_with_stages(db, dict(row)) for row in db.execute(SQL["runs"], {"limit": limit}).fetchall()]
    except sqlite3.DatabaseError as error:
        raise DamagedError(f"{root / 'ops.db'}: {error}. It holds only past runs, and can be deleted.") from None


def _close_dead_runs(root: Path, db: sqlite3.Connection) -> None:
    unfinished = db.execute(SQL["with_error"], {"error": UNFINISHED}).fetchall()
    if unfinished and not is_held(root):
        changes = [{"id": run, "old": UNFINISHED, "new": INTERRUPTED} for (run,) in unfinished]
        db.executemany(SQL["interrupt_run"], changes)


def _with_stages(db: sqlite3.Connection, row: dict[str, Any]) -> dict[str, Any]:
    stages = [dict(timing) for timing in db.execute(SQL["timings"], {"run": row["run_id"]})]
    return row | {"started_at": times.to_datetime(row["started_at"]), "stages": stages}


def prune(root: Path) -> int:
    """Drop the runs of more than `KEPT_DAYS` ago, and count them."""
    before = times.now() - KEPT_DAYS * 86_400 * 1_000_000
    with connect(root) as db, transaction(db):
        db.execute(SQL["prune_timings"], {"before": before})
        return db.execute(SQL["prune_runs"], {"before": before}).rowcount
