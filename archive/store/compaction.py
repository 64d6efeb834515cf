"""Packing the live pieces of some blobs anew. Every function here needs the pipeline lock.

The order is: new blobs are durable, then rows point at them, then the old files go. A crash leaves
spare files.
"""

import logging
import sqlite3
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from . import blobs
from .durable_db import transaction
from .statements import statements

logger = logging.getLogger(__name__)
SQL = statements(__file__)
SMALL_BLOB_BYTES = 256 << 10
MOST_SMALL_BLOBS = 64
_BATCH_BYTES = 8 * blobs.BLOB_BYTES
_MOST_HELD_BYTES = 64 << 20  # A blob with more plain bytes is read twice, to check it and then to copy it.


def repack(root: Path, db: sqlite3.Connection, names: Iterable[str]) -> None:
    """Copy these blobs' live pieces into new blobs.

    A blob with a live piece that cannot be read is left as it is.
    """
    todo = deque(names)
    while todo:
        writer = blobs.BlobWriter(root, None)
        emptied = []
        stored = 0
        while todo and stored < _BATCH_BYTES:
            name = todo.popleft()
            pieces = blobs.live_pieces(db, name)
            if _copy_pieces(root, pieces, writer):
                emptied.append(name)
                stored += sum(piece.stored_size for piece in pieces)
        packed = writer.close()
        with transaction(db):
            blobs.record_blobs(db, packed)
            for name in emptied:
                _discard_if_empty(db, name)
        remove_discarded(root, db)
        logger.info("Packed %d blobs into %d", len(emptied), len(packed))


def _copy_pieces(root: Path, pieces: list[blobs.Range], writer: blobs.BlobWriter) -> bool:
    """Copy all of one blob's pieces or, if one is damaged, none. Returns whether they were copied."""
    if sum(piece.size for piece in pieces) > _MOST_HELD_BYTES:
        is_sound = all(blobs.sound_piece(root, piece) is not None for piece in pieces)
        plain = blobs.read_pieces(root, pieces)
    else:
        held = [blobs.sound_piece(root, piece) for piece in pieces]
        is_sound = None not in held
        plain = filter(None, held)
    for data in plain if is_sound else ():
        writer.add(data)
    return is_sound


def _discard_if_empty(db: sqlite3.Connection, name: str) -> None:
    blob = {"blob": name}
    db.execute(SQL["drop_dead_pieces"], blob)
    if db.execute(SQL["drop_if_empty"], blob).rowcount:
        db.execute(SQL["discard"], blob)


def remove_discarded(root: Path, db: sqlite3.Connection) -> None:
    """Delete the files of the blobs that were packed anew."""
    for (name,) in db.execute(SQL["discarded"]).fetchall():
        # Windows keeps what a reader has open. A later call gets it.
        with suppress(PermissionError):
            blobs.blob_path(root, name).unlink(missing_ok=True)
            db.execute(SQL["removed"], {"blob": name})


def merge_small(root: Path, db: sqlite3.Connection) -> None:
    """Merge the small blobs that a watcher leaves, once there are many."""
    names = small(db)
    if len(names) > MOST_SMALL_BLOBS:
        repack(root, db, names)


def small(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute(SQL["small"], {"size": SMALL_BLOB_BYTES})]


def wasteful(db: sqlite3.Connection) -> list[str]:
    """List the blobs that hold bytes which no version needs, whether or not a row still names them."""
    return [name for (name,) in db.execute(SQL["wasteful"])]
