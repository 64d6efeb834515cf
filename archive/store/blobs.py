"""The blob store. Many pieces share one file, so that small appends and small chats need no file each."""

import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import zstandard

from threadkeep.archive.errors import DamagedError
from threadkeep.archive.store.files import write_durably
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
BLOB_BYTES = 8 << 20  # Stored bytes at which a blob is closed.


class Frame(NamedTuple):
    hash: bytes
    size: int
    stored_offset: int
    stored_size: int


class Blob(NamedTuple):
    hash: str
    frames: list[Frame]


class Range(NamedTuple):
    """One piece of a version, and where it is stored."""

    offset: int
    size: int
    hash: bytes
    blob: str
    stored_offset: int
    stored_size: int


def blob_path(root: Path, digest: str) -> Path:
    return root / "blobs" / digest[:2] / digest


class BlobWriter:
    """Packs pieces into blobs. They are durable once `close` returns, and only then may rows refer to them."""

    def __init__(self, root: Path, known: sqlite3.Connection | None) -> None:
        self._root, self._known = root, known
        self._compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
        self._blobs: list[Blob] = []
        self._added: set[bytes] = set()
        self._begin()

    def _begin(self) -> None:
        self._frames: list[Frame] = []
        self._parts: list[bytes] = []
        self._hash, self._stored = sha256(), 0

    def add(self, piece: bytes) -> bytes:
        digest = sha256(piece).digest()
        if digest in self._added or (self._known and self._known.execute(SQL["has_piece"], (digest,)).fetchone()):
            return digest
        frame = self._compressor.compress(piece)
        self._added.add(digest)
        self._frames.append(Frame(digest, len(piece), self._stored, len(frame)))
        self._parts.append(frame)
        self._hash.update(piece)
        self._stored += len(frame)
        if self._stored >= BLOB_BYTES:
            self._flush()
        return digest

    def _flush(self) -> None:
        if not self._frames:
            return
        # The name says nothing of where frames end, so the same bytes cut another way would overwrite a blob
        # in use. A filler frame gives this one another name.
        path = blob_path(self._root, self._hash.hexdigest())
        while path.exists() and path.read_bytes() != b"".join(self._parts):
            self._parts.append(self._compressor.compress(b"\n"))
            self._hash.update(b"\n")
            path = blob_path(self._root, self._hash.hexdigest())
        write_durably(path, self._parts)
        self._blobs.append(Blob(path.name, self._frames))
        self._begin()

    def close(self) -> list[Blob]:
        self._flush()
        return self._blobs


def record_blobs(db: sqlite3.Connection, blobs: Iterable[Blob]) -> None:
    """Call inside a transaction. A piece that was stored before now points at its new blob."""
    for blob in blobs:
        size = sum(frame.stored_size for frame in blob.frames)
        (blob_id,) = db.execute(SQL["add_blob"], (blob.hash, size)).fetchone()
        db.executemany(SQL["add_piece"], [(*frame, blob_id) for frame in blob.frames])


def ranges(db: sqlite3.Connection, version: int, start: int = 0) -> Iterator[Range]:
    """The version's pieces in order, from the one that holds byte `start`."""
    rows = db.execute(SQL["first_range"], {"version": version, "start": start}).fetchall()
    start = rows[0][0] if rows else 0
    while rows := db.execute(SQL["ranges"], {"version": version, "start": start}).fetchall():
        yield from map(Range._make, rows)
        start = rows[-1][0] + 1


def read_pieces(root: Path, pieces: Iterable[Range]) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    for blob, group in groupby(pieces, key=lambda piece: piece.blob):
        path = blob_path(root, blob)
        try:
            with path.open("rb") as file:
                for piece in group:
                    file.seek(piece.stored_offset)
                    yield decompressor.decompress(file.read(piece.stored_size))
        except (FileNotFoundError, zstandard.ZstdError) as error:
            raise DamagedError(f"The blob {path} is missing or corrupt. Run `threadkeep doctor`.") from error


def read_version(
    root: Path, db: sqlite3.Connection, version: int, start: int = 0, end: int | None = None
) -> Iterator[bytes]:
    """The version's bytes from `start` to `end`, a piece at a time."""
    first = next(ranges(db, version, start), None)
    offset = first.offset if first else 0
    for data in read_pieces(root, ranges(db, version, start)):
        if part := data[max(start - offset, 0) : None if end is None else end - offset]:
            yield part
        offset += len(data)
        if end is not None and offset >= end:
            return
