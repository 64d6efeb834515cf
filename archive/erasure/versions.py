"""Taking forgotten sessions out of the versions that are stored."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ..acquire.scanner import detectors
from ..config import load_settings
from ..errors import DamagedError
from ..parse.content import stored
from ..store import blobs, catalog
from ..store.catalog import FORGOTTEN, Copy, FileKey, Seen, Version
from ..store.durable_db import transaction
from ..store.statements import statements
from .redactor import Redaction, redaction_of
from .traces import Traces

SQL = statements(__file__)


def redactions(
    root: Path, source: sqlite3.Connection, known: Traces, suspects: set[int], named: set[int]
) -> Iterator[tuple[Version, Redaction]]:
    """Decide what goes from each of these versions.

    A `named` one is presumed to be a forgotten session's, and so are the other versions of a file that is dropped.
    """
    cap = load_settings(root).max_record_bytes
    pending = [(version, version in named) for version in sorted(suspects | named)]
    done = set()
    while pending:
        version_id, presumed = pending.pop()
        if version_id in done or not source.execute(SQL["exists"], {"version": version_id}).fetchone():
            continue
        done.add(version_id)
        version = catalog.version(source, version_id)
        try:
            redaction = redaction_of(known, stored(root, source, version), cap, presumed=presumed)
        except DamagedError:  # `doctor` names it, and it is judged when it is mended and parsed.
            continue
        if redaction is None:
            continue
        if redaction.drops_file:
            siblings = source.execute(SQL["siblings"], {"version": version_id})
            pending += [(sibling, True) for (sibling,) in siblings]
        yield version, redaction


def apply(root: Path, source: sqlite3.Connection, version: Version, redaction: Redaction) -> None:
    """Drop or blank the version. Its old pieces stay in their blobs until those are packed anew."""
    with transaction(source):
        if redaction.drops_file:
            source.execute(SQL["drop_ranges"], {"version": version.id})
            (file,) = source.execute(SQL["drop_version"], {"version": version.id}).fetchone()
            _drop_file(root, source, file)
        else:
            _blank(root, source, version, redaction)
            source.execute(SQL["flag"], {"holds_forgotten": redaction.leaves_forgotten, "version": version.id})
        catalog.note_change(source, f"forgot in {version.id}".encode())


def _drop_file(root: Path, source: sqlite3.Connection, file: int) -> None:
    """If it has no version left, record it as a pass would: without its name, and not as waiting to be read."""
    for host, path, member, signature, error in source.execute(SQL["drop_file"], {"file": file}).fetchall():
        if not member and not error:
            seen = Seen(signature, detectors(load_settings(root).exclude), FORGOTTEN)
            catalog.see(source, Copy(FileKey(host, path), seen))


def _blank(root: Path, source: sqlite3.Connection, version: Version, redaction: Redaction) -> None:
    writer = blobs.BlobWriter(root, source)
    pieces = list(blobs.ranges(source, version.id))
    swaps = []
    for piece, data in zip(pieces, blobs.read_pieces(root, pieces), strict=True):
        blanked, original = redaction.apply(data, piece.offset)
        if blanked != data:
            if original and piece.original:  # It was blanked before.
                original = piece.original
            swaps.append(
                {"version": version.id, "offset": piece.offset, "blanked": writer.add(blanked), "original": original}
            )
    blobs.record_blobs(source, writer.close())
    source.executemany(SQL["swap_piece"], swaps)
