"""Giving back space. All of it runs behind the pipeline lock, so no running ingest's blobs can be taken."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.archive.care import packing
from threadkeep.archive.store import derived, durable
from threadkeep.archive.store.lock import pipeline_lock

if TYPE_CHECKING:
    from threadkeep.schemas.care import Collected

SMALL_BLOB_BYTES, MOST_SMALL_BLOBS = 256 << 10, 64
# A reader's snapshot holds a checkpoint up, and writers wait behind it, so it soon gives way.
_CHECKPOINT = "PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 60000"


def tidy(root: Path, source: sqlite3.Connection) -> None:
    """The end of a pass, with the lock held: merge the small blobs that a watcher leaves."""
    if len(small := packing.small(source, SMALL_BLOB_BYTES)) > MOST_SMALL_BLOBS:
        packing.repack(root, source, small)


def collect(root: Path, on_wait: Callable[[str], None] | None = None) -> "Collected":
    """Mend damaged blobs, and remove every byte that no version needs."""
    from threadkeep.archive.care import healing
    from threadkeep.schemas.care import Collected

    with durable.connect(root, "source") as source, pipeline_lock(root, on_wait):
        healed = healing.heal(root, source)
        before = {path: path.stat().st_size for path in packing.files(root)}
        small = packing.small(source, SMALL_BLOB_BYTES)
        packing.repack(root, source, dict.fromkeys(packing.wasteful(source) + (small if len(small) > 1 else [])))
        packing.sweep(root, source)
        after = {path: path.stat().st_size for path in packing.files(root)}
        fold_logs(root)
    freed = max(sum(before.values()) - sum(after.values()), 0)
    return Collected(removed_blobs=len(before.keys() - after.keys()), freed_bytes=freed, healed=healed)


def checkpoint(root: Path) -> None:
    """Fold each write-ahead log back into its database."""
    with durable.connect(root, "source"), pipeline_lock(root):
        fold_logs(root)


def fold_logs(root: Path) -> None:
    for tier in durable.TIERS:
        with durable.connect(root, tier) as db:
            db.executescript(_CHECKPOINT)
    if derived.pointed_at(root, "current"):
        with derived.reading(derived.current(root), search=True) as index:
            index.execute(f"COMMIT; {_CHECKPOINT}; BEGIN").fetchall()
