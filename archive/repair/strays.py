"""Blobs that source.db does not know: left by a crash, or by an older source.db that was put back.

Their bytes may be the last copy of something, so they are deleted only if a version has them too.
The rest is set aside, in one compressed file for each source file, so that `sync` can read it again.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import zstandard

from ..acquire.containers import ZSTD_MAGIC
from ..errors import DamagedError
from ..parse.content import Content, skip
from ..store import blobs, compaction
from ..store.files import write_durably
from .boundaries import forms_of, split_into_files

FOLDER = "set-aside"
_OPENING = 32  # Bytes by which a piece that may have grown is looked up.


def unknown_blobs(root: Path, db: sqlite3.Connection) -> list[Path]:
    known = set(blobs.all_blobs(db))
    return [path for path in blobs.blob_files(root) if path.name not in known]


def set_aside(root: Path) -> list[Path]:
    return sorted((root / FOLDER).glob("*.zst"))


def pieces(root: Path, db: sqlite3.Connection) -> Iterator[bytes]:
    """Yield every piece that can be read from the unknown blobs, and from what was set aside."""
    for path in unknown_blobs(root, db) + set_aside(root):
        readable, _ = _read(path)
        for piece in readable:
            yield from forms_of(piece)


def sweep(root: Path, db: sqlite3.Connection) -> list[Path]:
    """Clear blobs/ of unknown files, and return all that is set aside. It needs the pipeline lock."""
    compaction.remove_discarded(root, db)
    for path in unknown_blobs(root, db):
        if path.suffix == ".tmp":  # It never became a blob.
            path.unlink()
    paths = unknown_blobs(root, db) + set_aside(root)
    unique = _unique_pieces(root, db)
    folder = root / FOLDER
    written = set()
    for path in paths:
        readable, corrupt = _read(path)
        for file in split_into_files(readable):
            if any(_is_unique(piece, unique) for piece in file):
                written.add(_write(folder, file))
        if corrupt:
            target = folder / f"{sha256(corrupt).hexdigest()}.zst"
            write_durably(target, [corrupt])
            written.add(target)
        if path not in written:
            path.unlink()
    return set_aside(root)


def content_of(path: Path) -> Content:
    readable, _ = _read(path)
    return Content(path.name, lambda offset: skip(iter(readable), offset))


def replace(path: Path, kept: Iterable[bytes]) -> None:
    """Put these pieces in place of a file that was set aside."""
    kept = list(kept)
    if all(map(_is_empty, kept)) or _write(path.parent, kept) != path:
        path.unlink()


def _is_empty(piece: bytes) -> bool:
    return not piece.strip(b" \t\r\n[],")


def _read(path: Path) -> tuple[list[bytes], bytes]:
    """Return the file's readable pieces, and the bytes of its corrupt frames."""
    with suppress(DamagedError):
        return list(blobs.pieces_in(path)), b""
    stored = path.read_bytes()
    readable = []
    corrupt = []
    start = 0
    while start < len(stored):
        frame = zstandard.ZstdDecompressor().decompressobj()
        with suppress(zstandard.ZstdError):
            piece = frame.decompress(memoryview(stored)[start:])
        if frame.eof:
            readable.append(piece)
            end = len(stored) - len(frame.unused_data)
        else:
            next_frame = stored.find(ZSTD_MAGIC, start + 1)
            end = next_frame if next_frame >= 0 else len(stored)
            corrupt.append(stored[start:end])
        start = end
    return readable, b"".join(corrupt)


def _is_unique(piece: bytes, unique: set[bytes]) -> bool:
    return all(sha256(form).digest() in unique for form in forms_of(piece))


def _unique_pieces(root: Path, db: sqlite3.Connection) -> set[bytes]:
    """Return the hashes of the stray pieces that no version has, either whole or at the start of a longer piece."""
    sizes: dict[bytes, dict[bytes, int]] = defaultdict(dict)
    for piece in pieces(root, db):
        digest = sha256(piece).digest()
        stored = blobs.find_piece(db, digest)
        if not _is_empty(piece) and not (stored and blobs.sound_piece(root, stored)):
            sizes[piece[:_OPENING]][digest] = len(piece)
    unique = {digest for candidates in sizes.values() for digest in candidates}
    if not unique:
        return unique
    # After a crash, the next pass copies the same file again, and by then it has often grown.
    for blob in blobs.all_blobs(db):
        with suppress(DamagedError):
            for data in blobs.read_pieces(root, blobs.live_pieces(db, blob)):
                for size in sizes.get(data[:_OPENING], {}).values():
                    unique.discard(sha256(data[:size]).digest())
    return unique


def _write(folder: Path, file: list[bytes]) -> Path:
    digest = sha256()
    for piece in file:
        digest.update(piece)
    path = folder / f"{digest.hexdigest()}.zst"
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    write_durably(path, map(compressor.compress, file))
    return path
