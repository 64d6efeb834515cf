"""An archive's size, and the work that is pending in it."""

from pathlib import Path

from ..schemas.results import OriginCount, PendingWork, Status
from .acquire import scanner
from .config import load_settings
from .insights import stage as insights
from .lineage import settle
from .parse import cursors
from .search import indexer
from .store import accounts, catalog, durable_db, generations
from .store.generations import scalar
from .store.statements import statements
from .times import to_datetime

SQL = statements(__file__)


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
            OriginCount(origin=origin, sessions=sessions, messages=messages, newest=to_datetime(newest))
            for origin, sessions, messages, newest in index.execute(SQL["origins"])
        ]
        problems = scalar(index, SQL["problems"]) + unreadable
        not_understood = sum(accounts.not_understood(index).values())
        missing = scanner.missing_sources(source, load_settings(root))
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
    )
