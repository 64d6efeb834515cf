"""Finishing what `forget` began. What is owed is a query, so any pass or gc after a crash takes it up."""

import json
import sqlite3
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive.care import packing
from threadkeep.archive.care.logs import fold_logs, usable_index
from threadkeep.archive.store import catalog, derived, markers
from threadkeep.archive.store.derived import Connection, scalar
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
# In source.db's meta: the markers that were last seen through, and the newest version at that time.
_PROGRESS = "erased"


class Owed(NamedTuple):
    holding: set[int]  # Versions in which a parser met something forgotten.
    named: set[int]  # New versions with a forgotten session's id in their path.
    new_markers: bool
    still_indexed: bool


def owed(root: Path, source: sqlite3.Connection) -> Owed | None:
    if not (sessions := markers.sessions(root)) or not (generation := usable_index(root)):
        return None
    stamp, _, through = (catalog.noted(source, _PROGRESS) or "").partition(":")
    new_markers, ids = stamp != markers.stamp(root), json.dumps(sessions)
    named = {version for (version,) in source.execute(SQL["named"], (0 if new_markers else int(through), ids))}
    with derived.reading(generation) as index:
        found = Owed(holding(index, sessions), named, new_markers, bool(scalar(index, SQL["indexed"], (ids,))))
    return found if any(found) else None


def holding(index: Connection, sessions: list[int]) -> set[int]:
    return {version for (version,) in index.execute(SQL["holding"], (json.dumps(sessions),))}


def finish(root: Path, source: sqlite3.Connection) -> None:
    """With the lock held. The index itself is purged by the pass that builds its next generation."""
    if not markers.sessions(root) or not (generation := usable_index(root)):
        return
    derived.remove_unused(root)  # A crash, or a reader that was killed, can leave the old generation behind.
    if not (work := owed(root, source)):
        return
    from threadkeep.archive import annotations
    from threadkeep.archive.care.scrubbing import Scrubber
    from threadkeep.archive.meaning import embedding

    catalog.note(source, _PROGRESS, "")
    forgotten = markers.load(root)
    with derived.reading(generation) as index:
        scrubber = Scrubber(root, source, index, forgotten)
        for version, verdict in scrubber.verdicts(work.holding, work.named):
            scrubber.apply(version, verdict)
    packing.repack(root, source, packing.wasteful(source))
    packing.sweep(root, source)
    if work.still_indexed:
        return
    with derived.writing(generation) as index:
        kept = json.dumps([version.id for version in catalog.versions(source)])
        # A receipt carries a parser's state, which can hold a line or two of text.
        index.execute(SQL["unlist"], {"sessions": json.dumps(list(forgotten.sessions)), "kept": kept}).fetchall()
    if work.new_markers:
        annotations.purge(root, forgotten.sessions)
        embedding.prune(root, generation)
    fold_logs(root)
    catalog.note(source, _PROGRESS, f"{markers.stamp(root)}:{source.execute(SQL['newest']).fetchone()[0]}")
