"""Giving back space. All of it runs behind the pipeline lock, so no running ingest's blobs can be taken."""

import os
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING

from ..erasure import cleanup
from ..store import blobs, catalog, compaction, durable_db
from ..store.lock import pipeline_lock
from ..store.statements import statements
from ..store.wal import fold_logs

if TYPE_CHECKING:
    from ...schemas.admin import Collected
    from ..pipeline.run import Observer

SQL = statements(__file__)


def collect(root: Path, observer: "Observer | None" = None) -> "Collected":
    """Mend damaged blobs, and remove every byte that no version needs. Bytes that are unaccounted for are set aside."""
    from ...schemas.admin import Collected
    from ..repair import blobs as blob_repair
    from ..repair import recovery, strays

    with durable_db.connect(root, "source") as source, pipeline_lock(root, observer.note if observer else None):
        recovery.reconcile(root, source)
        healed = blob_repair.heal(root, source)
        before = {path: path.stat().st_size for path in blobs.blob_files(root)}
        cleanup.finish(root, source)
        if not healed.lost:
            cleanup.clear_doubts(root, source)
        small = compaction.small(source)
        to_merge = small if len(small) > 1 else []
        compaction.repack(root, source, dict.fromkeys(compaction.wasteful(source) + to_merge))
        set_aside = strays.sweep(root, source)
        after = {path: path.stat().st_size for path in blobs.blob_files(root)}
        catalog.prune_changes(source)
        _drop_failures_of_missing_files(source)
        fold_logs(root)
        unfinished = cleanup.pending(root, source)
    if unfinished and not healed.lost:  # An interrupted `forget` still needs its new index.
        from ..pipeline import run

        with run.begin(root, "gc", None, observer) as current:
            current.run()
    freed = max(sum(before.values()) - sum(after.values()), 0)
    return Collected(
        removed_blobs=len(before.keys() - after.keys()),
        freed_bytes=freed,
        healed=healed,
        set_aside=[str(path) for path in set_aside],
    )


def _drop_failures_of_missing_files(source: sqlite3.Connection) -> None:
    """Drop the rows in `problems` about inputs that are not there, as no pass will ever clear them."""
    paths = [path for (path,) in source.execute(SQL["failed_paths"])]
    with durable_db.transaction(source):
        source.executemany(SQL["drop_failures"], [{"path": path} for path in paths if not os.path.exists(path)])


def checkpoint(root: Path) -> None:
    """Fold each write-ahead log back into its database."""
    with durable_db.connect(root, "source"), pipeline_lock(root):
        fold_logs(root)
