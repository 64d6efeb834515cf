"""An archive's size, the work that is pending in it, and how fresh it and its backup are."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from ..schemas.results import OriginCount, PendingWork, Status
from . import times
from .acquire import scanner
from .config import load_settings
from .errors import DamagedError
from .insights import stage as insights
from .lineage import settle
from .parse import cursors
from .search import indexer
from .store import accounts, catalog, durable_db, generations, history, keepers, last_exchange, last_pass
from .store.generations import scalar
from .store.statements import statements

SQL = statements(__file__)
STALE_PASS_DAYS = 2  # A nightly pass has been missed.
STALE_BACKUP_DAYS = 10  # A weekly backup has been missed.
_DAY = 86_400 * 1_000_000


def pending_work(root: Path, generation: Path) -> PendingWork:
    """Measure the pending work of each stage."""
    with durable_db.connect(root, "source") as source, generations.reading(generation, search=True) as index:
        unparsed = cursors.pending(index, catalog.versions(source))
        return PendingWork(
            parse_bytes=sum(max(cursor.remaining, 1) for cursor in unparsed),
            lineage_sessions=settle.pending(index),
            search_messages=indexer.pending(index),
            insight_sessions=insights.pending(index),
        )


def status(root: Path) -> Status:
    """Describe the archive. One that does not exist yet is an empty one."""
    if generations.pointed_at(root, "current") is None and not (root / "source.db").exists():
        nothing = PendingWork(parse_bytes=0, lineage_sessions=0, search_messages=0, insight_sessions=0)
        return Status(
            archive=str(root),
            origins=[],
            files=0,
            raw_bytes=0,
            stored_bytes=0,
            problems=0,
            owed=nothing,
            missing_sources=scanner.missing_sources(None, load_settings(root)),
        )
    generation = generations.current(root)
    with durable_db.connect(root, "source") as source, generations.reading(generation) as index:
        files, raw_bytes, blob_bytes, unreadable = source.execute(SQL["sources"]).fetchone()
        origins = [
            OriginCount(origin=origin, sessions=sessions, messages=messages, newest=times.to_datetime(newest))
            for origin, sessions, messages, newest in index.execute(SQL["origins"])
        ]
        problems = scalar(index, SQL["problems"]) + unreadable
        not_understood = sum(accounts.not_understood(index).values())
        missing = scanner.missing_sources(source, load_settings(root))
        backed_up_at = last_backup(root, source)
    passed_at = _last_pass(root)
    keeper = keepers.keeper(root)
    warnings = [_pass_warning(passed_at, keeper), _backup_warning(root, backed_up_at), _exchange_warning(root)]
    databases = sum(path.stat().st_size for folder in (root, generation) for path in folder.glob("*.db"))
    return Status(
        archive=str(root),
        origins=origins,
        files=files,
        raw_bytes=raw_bytes,
        stored_bytes=blob_bytes + databases,
        problems=problems,
        owed=pending_work(root, generation),
        missing_sources=missing,
        not_understood=not_understood,
        last_pass=times.to_datetime(passed_at),
        last_backup=times.to_datetime(backed_up_at),
        is_watched=keeper is not None,
        kept_by=keeper,
        warnings=[warning for warning in warnings if warning],
    )


def last_backup(root: Path, source: sqlite3.Connection) -> int | None:
    """Return when the last whole backup was taken. One that an upgrade left inside the archive does not count."""
    (taken_at,) = source.execute(SQL["last_backup"], {"inside": os.fsencode(f"{root}{os.sep}")}).fetchone()
    return None if taken_at is None else int(taken_at)


def _last_pass(root: Path) -> int | None:
    noted = last_pass.time_of(root)
    if noted is not None:
        return noted
    # An earlier release noted none, but it listed the passes that had work.
    with suppress(DamagedError):
        for run in history.runs(root, limit=20):
            if run["error"] is None and run["command"] != "rebuild":
                return times.from_datetime(run["started_at"])
    return None


def _pass_warning(passed_at: int | None, keeper: keepers.Keeper | None) -> str | None:
    # A watcher's last pass is old only when the machine has just woken from sleep.
    if passed_at is None or keeper == "watcher":
        return None
    days = _days_since(passed_at)
    if days < STALE_PASS_DAYS:
        return None
    if keeper == "up":
        advice = "`threadkeep up` is running, so see why in `threadkeep runs`, and run `threadkeep sync`."
    else:
        advice = "Run `threadkeep sync` to catch up, and `threadkeep setup` to have that done for you."
    return f"The last pass was {days} days ago, and agents delete old transcripts. {advice}"


def _backup_warning(root: Path, taken_at: int | None) -> str | None:
    folder = load_settings(root).backup_folder
    if taken_at is None:
        return "A backup folder is set, but no backup has been made. Run `threadkeep backup`." if folder else None
    days = _days_since(taken_at)
    if days < STALE_BACKUP_DAYS:
        return None
    command = "threadkeep backup" if folder else "threadkeep backup DIR"
    return f"The last backup was {days} days ago. Run `{command}`."


def _exchange_warning(root: Path) -> str | None:
    if load_settings(root).shared_folder is None:
        return None
    state, words = last_exchange.checkup(root)
    return words if state == "warning" else None


def _days_since(moment: int) -> int:
    return (times.now() - moment) // _DAY
