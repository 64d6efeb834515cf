"""Finishing what `forget` began. What is pending is a query, so any pass or gc after a crash takes it up."""

import json
import sqlite3
from pathlib import Path
from typing import NamedTuple

from ..store import catalog, compaction, generations, receipts, tombstones
from ..store.generations import Connection, scalar
from ..store.statements import statements
from ..store.tombstones import ERASURE_PROGRESS
from ..store.wal import fold_logs, usable_index

SQL = statements(__file__)
VERSION = 2  # Raise it when erasure finds more, and each archive is searched again.


class Pending(NamedTuple):
    suspects: set[int]  # Versions that may hold something forgotten.
    named: set[int]  # New versions with a forgotten session's id in their path.
    new_markers: bool
    still_indexed: bool


def _stamp(root: Path) -> str:
    return f"{VERSION}-{tombstones.stamp(root)}"


def pending(root: Path, source: sqlite3.Connection) -> Pending | None:
    sessions = tombstones.sessions(root)
    generation = usable_index(root) if sessions else None
    if generation is None:
        return None
    stamp, _, through = (catalog.noted(source, ERASURE_PROGRESS) or "").partition(":")
    new_markers = stamp != _stamp(root)
    values = {"sessions": json.dumps(sessions), "after": 0 if new_markers else int(through)}
    named = {version for (version,) in source.execute(SQL["named"], values)}
    assets = [asset for (asset,) in source.execute(SQL["assets"], values)]
    with generations.reading(generation) as index:
        still_indexed = bool(scalar(index, SQL["indexed"], values))
        found = Pending(suspects(index, sessions, assets, new_markers), named, new_markers, still_indexed)
    return found if any(found) else None


def suspects(index: Connection, sessions: list[int], assets: list[int], everywhere: bool) -> set[int]:
    """Find the versions that hold these sessions or files. With `everywhere`, also those that may speak of them."""
    values = {"sessions": json.dumps(sessions), "assets": json.dumps(assets), "everywhere": everywhere}
    return {version for (version,) in index.execute(SQL["suspects"], values)}


def finish(root: Path, source: sqlite3.Connection) -> None:
    """Remove all that is left of forgotten sessions, except their rows, which a pass takes out. It needs the lock."""
    generation = usable_index(root) if tombstones.sessions(root) else None
    if generation is None:
        return
    tombstones.reconcile(root, source)  # The pass may have learned markers from new files.
    generations.remove_unused(root)  # A crash, or a reader that was killed, can leave the old generation behind.
    work = pending(root, source)
    if work is None:
        return
    from ..annotations.purge import purge
    from ..embeddings import embedder
    from ..repair import upgrade_backups
    from . import format_1, names, secrets

    catalog.note(source, ERASURE_PROGRESS, "")
    format_1.learn_messages(root, source)
    changed = _erase_raw_bytes(root, source, generation, work)
    if work.still_indexed:
        return
    sessions = tombstones.sessions(root)
    with generations.writing(generation) as index:
        kept = {version.id: version for version in catalog.versions(source)}
        # A receipt carries a parser's state, which can hold a line or two of text.
        index.execute(SQL["unlist"], {"sessions": json.dumps(sessions), "kept": json.dumps(list(kept))}).fetchall()
        for version in kept.keys() & changed:
            receipts.note_content(index, source, version, 0, kept[version].size)
        receipts.note_last_change(index, source)
        if work.new_markers:
            names.remove_from_catalog(source, index, sessions)
    if work.new_markers:
        purge(root, sessions)
        embedder.prune(root, generation)
        secrets.prune(generation)
        upgrade_backups.remove_outdated(root, source, sessions)
    if not fold_logs(root):  # The old pages are still there, so it stays pending.
        return
    (newest,) = source.execute(SQL["newest"]).fetchone()
    catalog.note(source, ERASURE_PROGRESS, f"{_stamp(root)}:{newest}")


def erase_before_parsing(root: Path, source: sqlite3.Connection) -> None:
    """Erase the bytes that an interrupted `forget` left. A parser would carry some of them into the new index."""
    work = pending(root, source)
    if work and work.still_indexed:
        finish(root, source)


def clear_doubts(root: Path, source: sqlite3.Connection) -> None:
    """Stop naming the files that seemed to hold forgotten records, and have since grown to show that they do not."""
    flagged = {version for (version,) in source.execute(SQL["flagged"])}
    generation = usable_index(root) if flagged else None
    if generation is None:
        return
    from . import versions
    from .traces import Traces

    with generations.reading(generation) as index:
        known = Traces(tombstones.load(root), source, index)
        holding = {version.id for version, _ in versions.redactions(root, source, known, flagged, set())}
    source.executemany(SQL["unflag"], [{"version": version} for version in flagged - holding])


def _erase_raw_bytes(root: Path, source: sqlite3.Connection, generation: Path, work: Pending) -> set[int]:
    """Take what is forgotten out of the blobs and the set-aside files. Returns the versions that it changed."""
    from ..repair import strays
    from . import names, versions
    from .redactor import redaction_of
    from .traces import Traces

    with generations.reading(generation) as index:
        known = Traces(tombstones.load(root), source, index)
        if work.new_markers and not work.still_indexed:
            tombstones.unmark_kept(root, source, known.is_kept)
        found = list(versions.redactions(root, source, known, work.suspects, work.named))
        names.remove_from_runs(root, [version.path for version, redaction in found if redaction.drops_file])
        titles = [(title, version.id) for version, redaction in found for title in redaction.blanked_titles]
        if titles:  # This comes first, as the blanked bytes will not tell.
            with generations.writing(generation) as writer:
                writer.executemany(SQL["unmention"], [{"id": title, "version": version} for title, version in titles])
        for version, redaction in found:
            versions.apply(root, source, version, redaction)
        compaction.repack(root, source, compaction.wasteful(source))
        for path in strays.sweep(root, source):
            content = strays.content_of(path)
            # Where its source file ended is only a guess, so it may hold other sessions' bytes too.
            blanks = redaction_of(known, content, 0, may_drop=False)
            if blanks:
                strays.replace(path, blanks.applied_to(content).read(0))
    return {version.id for version, _ in found}
