"""Giving back space. All of it runs behind the pipeline lock, so no running ingest's blobs can be taken."""

import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.archive.care import packing
from threadkeep.archive.care.logs import fold_logs
from threadkeep.archive.erasure import cleanup
from threadkeep.archive.store import blobs, catalog, durable
from threadkeep.archive.store.lock import pipeline_lock

if TYPE_CHECKING:
    from threadkeep.archive.pipeline.passes import Observer
    from threadkeep.schemas.care import Collected

SMALL_BLOB_BYTES, MOST_SMALL_BLOBS = 256 << 10, 64


def tidy(root: Path, source: sqlite3.Connection) -> None:
    """The end of a pass, with the lock held: remove what is forgotten, and merge the small blobs of a watcher."""
    cleanup.finish(root, source)
    if len(small := packing.small(source, SMALL_BLOB_BYTES)) > MOST_SMALL_BLOBS:
        packing.repack(root, source, small)


def collect(root: Path, observer: "Observer | None" = None) -> "Collected":
    """Mend damaged blobs, and remove every byte that no version needs. Bytes that are unaccounted for are set aside."""
    from threadkeep.archive.repair import blobs as blob_repair
    from threadkeep.archive.repair import recovery, strays
    from threadkeep.schemas.care import Collected

    with durable.connect(root, "source") as source, pipeline_lock(root, observer.note if observer else None):
        recovery.reconcile(root, source)
        healed = blob_repair.heal(root, source)
        before = {path: path.stat().st_size for path in blobs.blob_files(root)}
        cleanup.finish(root, source)
        small = packing.small(source, SMALL_BLOB_BYTES)
        packing.repack(root, source, dict.fromkeys(packing.wasteful(source) + (small if len(small) > 1 else [])))
        set_aside = strays.sweep(root, source)
        after = {path: path.stat().st_size for path in blobs.blob_files(root)}
        catalog.prune_changes(source)
        fold_logs(root)
        unfinished = cleanup.pending(root, source)
    if unfinished and not healed.lost:  # An interrupted `forget` still needs its new index.
        from threadkeep.archive.pipeline import passes

        with passes.begin(root, "gc", None, observer) as current:
            current.run()
    freed = max(sum(before.values()) - sum(after.values()), 0)
    return Collected(
        removed_blobs=len(before.keys() - after.keys()),
        freed_bytes=freed,
        healed=healed,
        set_aside=[str(path) for path in set_aside],
    )


def checkpoint(root: Path) -> None:
    """Fold each write-ahead log back into its database."""
    with durable.connect(root, "source"), pipeline_lock(root):
        fold_logs(root)
