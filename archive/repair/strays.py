"""Blobs that source.db does not know: left by a crash, or by an older source.db that was put back.

Their bytes may be the last copy of something, so they are deleted only if a version has them too.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import groupby
from pathlib import Path

import zstandard

from ..errors import DamagedError
from ..parse.content import Content, skip
from ..store import blobs, compaction
from ..store.files import make_folder, write_durably

FOLDER = "set-aside"
_OPENING = 32  # Bytes by which a piece that may have grown is looked up.


def unknown_blobs(root: Path, db: sqlite3.Connection) -> list[Path]:
    known = set(blobs.all_blobs(db))
    return [path for path in blobs.blob_files(root) if path.name not in known]


def set_aside(root: Path) -> list[Path]:
    return sorted((root / FOLDER).glob("*.zst"))


def pieces(root: Path, db: sqlite3.Connection) -> Iterator[bytes]:
    """Every piece that can be read from the unknown blobs, and from what was set aside."""
    for path in unknown_blobs(root, db) + set_aside(root):
        yield from _readable_pieces(path)


def sweep(root: Path, db: sqlite3.Connection) -> list[Path]:
    """With the lock held. Clears blobs/ of unknown files, and returns all that is set aside."""
    compaction.remove_discarded(root, db)
    for path in unknown_blobs(root, db):
        if path.suffix == ".tmp":  # It never became a blob.
            path.unlink()
    paths = unknown_blobs(root, db) + set_aside(root)
    unique = _unique_pieces(root, db, paths)
    for path in paths:
        try:
            found = list(blobs.pieces_in(path))
        except DamagedError:
            make_folder(root / FOLDER)
            path.replace(root / FOLDER / f"{path.stem}.zst")
            continue
        runs = groupby(found, key=lambda piece: sha256(piece).digest() in unique)
        written = [_write(root / FOLDER, run) for is_unique, run in runs if is_unique]
        if path not in written:
            path.unlink()
    return set_aside(root)


def content_of(path: Path) -> Content:
    return Content(path.name, lambda offset: skip(_readable_pieces(path), offset))


def replace(path: Path, kept: Iterable[bytes]) -> None:
    """Put these pieces in place of a file that was set aside."""
    kept = [piece for piece in kept if not piece.isspace()]
    if not kept or _write(path.parent, kept) != path:
        path.unlink()


def _readable_pieces(path: Path) -> Iterator[bytes]:
    with suppress(DamagedError):
        yield from blobs.pieces_in(path)


def _unique_pieces(root: Path, db: sqlite3.Connection, paths: list[Path]) -> set[bytes]:
    """The hashes of the pieces in these files that no version has, either whole or at the start of a longer piece."""
    sizes: dict[bytes, dict[bytes, int]] = defaultdict(dict)
    for path in paths:
        for piece in _readable_pieces(path):
            digest = sha256(piece).digest()
            stored = blobs.find_piece(db, digest)
            if not piece.isspace() and not (stored and blobs.sound_piece(root, stored)):
                sizes[piece[:_OPENING]][digest] = len(piece)
    unique = {digest for candidates in sizes.values() for digest in candidates}
    # After a crash, the next pass copies the same file again, and by then it has often grown.
    for blob in blobs.all_blobs(db) if unique else ():
        with suppress(DamagedError):
            for data in blobs.read_pieces(root, blobs.live_pieces(db, blob)):
                for size in sizes.get(data[:_OPENING], {}).values():
                    unique.discard(sha256(data[:size]).digest())
    return unique


def _write(folder: Path, kept: Iterable[bytes]) -> Path:
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    digest = sha256()
    frames = []
    for piece in kept:
        digest.update(piece)
        frames.append(compressor.compress(piece))
    path = folder / f"{digest.hexdigest()}.zst"
    write_durably(path, frames)
    return path
