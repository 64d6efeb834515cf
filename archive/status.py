"""The one probe of an archive's size and of the work that it is owed."""

from pathlib import Path

from threadkeep.archive import insights
from threadkeep.archive.acquire import discover
from threadkeep.archive.home import load_settings
from threadkeep.archive.lineage import settle
from threadkeep.archive.parse import cursors
from threadkeep.archive.search import indexing
from threadkeep.archive.store import catalog, derived, durable
from threadkeep.archive.store.derived import scalar
from threadkeep.archive.store.statements import statements
from threadkeep.archive.times import to_datetime
from threadkeep.schemas.results import Debt, OriginCount, Status

SQL = statements(__file__)


def debt(root: Path, generation: Path) -> Debt:
    with durable.connect(root, "source") as source, derived.reading(generation, search=True) as index:
        return Debt(
            parse_bytes=sum(max(cursor.remaining, 1) for cursor in cursors.owed(index, catalog.versions(source))),
            lineage_sessions=settle.owed(index),
            search_messages=indexing.owed(index),
            insight_sessions=insights.owed(index),
        )


def status(root: Path) -> Status:
    """An archive that does not exist yet is an empty one."""
    if derived.pointed_at(root, "current") is None and not (root / "source.db").exists():
        nothing = Debt(parse_bytes=0, lineage_sessions=0, search_messages=0, insight_sessions=0)
        return Status(
            archive=str(root),
            origins=[],
            files=0,
            raw_bytes=0,
            stored_bytes=0,
            problems=0,
            owed=nothing,
            missing_sources=discover.missing_sources(None, load_settings(root)),
        )
    generation = derived.current(root)
    with durable.connect(root, "source") as source, derived.reading(generation) as index:
        files, raw_bytes, blob_bytes, unreadable = source.execute(SQL["sources"]).fetchone()
        origins = [
            OriginCount(origin=origin, sessions=sessions, messages=messages, newest=to_datetime(newest))
            for origin, sessions, messages, newest in index.execute(SQL["origins"])
        ]
        problems = scalar(index, SQL["problems"]) + unreadable
        missing = discover.missing_sources(source, load_settings(root))
    databases = sum(path.stat().st_size for folder in (root, generation) for path in folder.glob("*.db"))
    return Status(
        archive=str(root), origins=origins, files=files, raw_bytes=raw_bytes, stored_bytes=blob_bytes + databases,
        problems=problems, owed=debt(root, generation), missing_sources=missing,
    )  # fmt: skip
