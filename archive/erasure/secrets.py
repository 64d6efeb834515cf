"""Removing what the scan for secrets found in forgotten messages."""

from pathlib import Path

from ..store import caches, generations
from ..store.generations import scalar
from ..store.statements import statements

SQL = statements(__file__)


def prune(generation: Path) -> None:
    path = generation / caches.SECRETS
    if not path.exists():
        return
    # The cache is locked first, so no scan can add to it from an older snapshot.
    with caches.connect(path, write=True) as db, generations.snapshot(generation) as index:
        docs = [doc for (doc,) in db.execute(SQL["docs"])]
        db.executemany(SQL["remove"], [{"doc": doc} for doc in docs if not scalar(index, SQL["has_doc"], {"doc": doc})])
