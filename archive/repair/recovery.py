"""Making the durable tiers agree again, after an older copy of one was put back."""

import logging
import sqlite3
from hashlib import sha256
from pathlib import Path

from ..store import blobs, catalog, generations, receipts, tombstones
from ..store.catalog import Copy, Piece, Seen
from ..store.durable_db import transaction
from ..store.receipts import ParsedFile
from . import strays

logger = logging.getLogger(__name__)


def reconcile(root: Path, source: sqlite3.Connection) -> int:
    """Make the tiers agree, under the lock and before any write. Returns how many file versions came back."""
    tombstones.reconcile(root, source)
    recovered = 0
    for generation in (generations.pointed_at(root, "current"), generations.pointed_at(root, "next")):
        if generation and generations.has_other_source(generation):
            with generations.reading(generation) as index:
                recovered += _recover(root, source, list(receipts.parsed_files(index)))
    if generations.pointed_at(root, "current") is None and strays.unknown_blobs(root, source):
        logger.warning("Some blobs hold bytes that source.db does not know. `threadkeep gc` sets them aside for you.")
    return recovered


def _recover(root: Path, source: sqlite3.Connection, parsed: list[ParsedFile]) -> int:
    """The index lists the pieces of each version that it has read, and the blobs still hold them."""
    wanted = {digest for file in parsed for digest, _ in file.pieces}
    writer = blobs.BlobWriter(root, source)
    for piece in strays.pieces(root, source):
        if sha256(piece).digest() in wanted:
            writer.add(piece)
    written = writer.close()
    with transaction(source):
        blobs.record_blobs(source, written)
    copies = (_lost_version(source, file) for file in parsed)
    return sum(len(catalog.record(source, [], [copy])) for copy in copies if copy)


def _lost_version(source: sqlite3.Connection, file: ParsedFile) -> Copy | None:
    pieces = []
    for digest, original in file.pieces:
        stored = blobs.find_piece(source, digest)
        if stored is None:
            return None
        pieces.append(Piece(digest, stored.size, original))
    wanted = [piece.hash for piece in pieces]
    for version in catalog.versions_of(source, file.key):
        held = list(blobs.ranges(source, version))
        if [piece.hash for piece in held[: len(wanted)]] == wanted:
            return None
        # It has grown since, or `forget` has blanked some of it.
        if len(held) <= len(pieces) and all(
            old.hash in (new.hash, new.original) for old, new in zip(held, pieces, strict=False)
        ):
            return Copy(file.key, Seen(None), version, 0, pieces)
    return Copy(file.key, Seen(None), pieces=pieces)
