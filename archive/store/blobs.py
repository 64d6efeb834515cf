"""The blob store.

Many pieces share one file, so that small appends and small chats need no file each.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import sha256
from itertools import groupby, tee
from pathlib import Path
from typing import NamedTuple

import zstandard
from xxhash import xxh3_128, xxh3_128_digest

from ..errors import DamagedError
from .files import write_durably
from .statements import statements

SQL = statements(__file__)
BLOB_BYTES = 8 << 20  # Stored bytes at which a blob is closed.
_PACKED_AT_ONCE = 2 << 20
_SCAN_STEP = 16 << 10
# About 30% less CPU than level 3, for 5% more bytes.
_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(
    1, window_log=22, hash_log=16, write_checksum=True, write_content_size=True
)


class Frame(NamedTuple):
    """One piece, compressed, and its place in a blob."""

    hash: bytes
    size: int
    stored_offset: int
    stored_size: int
    checksum: bytes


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
    # If `forget` blanked some of it, the hash of what the source file has here.
    original: bytes | None = None
    checksum: bytes | None = None

    def is_copy_of(self, parts: Iterable[memoryview]) -> bool:
        """Whether the source file had these bytes here."""
        checksum = None if self.original else self.checksum
        digest = xxh3_128() if checksum else sha256()
        for part in parts:
            digest.update(part)
        return digest.digest() == (checksum or self.original or self.hash)


def blob_path(root: Path, digest: str) -> Path:
    return root / "blobs" / digest[:2] / digest


class _Packer:
    """Compresses pieces, and writes each blob as it fills."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._compress = zstandard.ZstdCompressor(compression_params=_COMPRESSION).compress
        self.blobs: list[Blob] = []
        self._begin()

    def _begin(self) -> None:
        self._frames: list[Frame] = []
        self._parts: list[bytes] = []
        self._hash = sha256()
        self._stored = 0

    def pack(self, pieces: dict[bytes, bytes]) -> None:
        for digest, piece in pieces.items():
            frame = bytes(memoryview(self._compress(piece)))  # A copy, as the original keeps the plain size allocated.
            self._frames.append(Frame(digest, len(piece), self._stored, len(frame), xxh3_128_digest(piece)))
            self._parts.append(frame)
            self._hash.update(piece)
            self._stored += len(frame)
            if self._stored >= BLOB_BYTES:
                self.flush()

    def flush(self) -> None:
        if not self._frames:
            return
        # The name says nothing of where frames end, so the same bytes cut another way would
        # overwrite a blob in use. A filler frame gives this one another name.
        path = blob_path(self._root, self._hash.hexdigest())
        while path.exists() and path.read_bytes() != b"".join(self._parts):
            self._parts.append(self._compress(b"\n"))
            self._hash.update(b"\n")
            path = blob_path(self._root, self._hash.hexdigest())
        write_durably(path, self._parts)
        self.blobs.append(Blob(path.name, self._frames))
        self._begin()


def _meanwhile(work: Callable[[], object]) -> Callable[[], object]:
    """Start the work on another thread. Returns a function that waits for it."""
    from concurrent.futures import ThreadPoolExecutor  # Readers do without it.

    helper = ThreadPoolExecutor(1)  # One that was kept would have no thread in a forked process.
    future = helper.submit(work)
    helper.shutdown(wait=False)
    return future.result


class BlobWriter:
    """Packs pieces into blobs.

    They are durable once `close` returns, and only then may rows refer to them.
    With `has_spare_core`, some are packed on another thread while the next are read.
    """

    def __init__(self, root: Path, known: sqlite3.Connection | None, has_spare_core: bool = True) -> None:
        self._has_spare_core = has_spare_core
        self._root = root
        self._known = known
        self._packer = _Packer(root)
        self._added: set[bytes] = set()
        self._waiting: dict[bytes, bytes] = {}  # Pieces by their hashes.
        self._waiting_bytes = 0
        self._wait_for_packer: Callable[[], object] = list

    def add(self, piece: bytes) -> bytes:
        """Store the piece, unless it is stored already, and return its hash."""
        digest = sha256(piece).digest()
        if digest in self._added or self._is_stored(digest, piece):
            return digest
        self._added.add(digest)
        if not self._has_spare_core:
            self._packer.pack({digest: piece})
            return digest
        self._waiting[digest] = piece
        self._waiting_bytes += len(piece)
        if self._waiting_bytes >= _PACKED_AT_ONCE:
            self._wait_for_packer()
            self._wait_for_packer = _meanwhile(partial(self._packer.pack, self._waiting))
            self._waiting = {}
            self._waiting_bytes = 0
        return digest

    def _is_stored(self, digest: bytes, piece: bytes) -> bool:
        """Whether the piece can be read back.

        If its blob is damaged, storing these bytes again mends it.
        """
        stored = find_piece(self._known, digest) if self._known else None
        try:
            return stored is not None and list(read_pieces(self._root, [stored])) == [piece]
        except DamagedError:
            return False

    def close(self) -> list[Blob]:
        self._wait_for_packer()
        self._packer.pack(self._waiting)
        self._packer.flush()
        return self._packer.blobs


def record_blobs(db: sqlite3.Connection, blobs: Iterable[Blob]) -> None:
    """Add the blobs' rows, inside the caller's transaction.

    A piece stored before now points at its new blob.
    """
    for blob in blobs:
        size = sum(frame.stored_size for frame in blob.frames)
        (blob_id,) = db.execute(SQL["add_blob"], {"hash": blob.hash, "stored_size": size}).fetchone()
        pieces = [frame._asdict() | {"blob": blob_id} for frame in blob.frames]
        db.executemany(SQL["add_piece"], pieces)
        db.execute(SQL["keep_blob"], {"hash": blob.hash})


def find_piece(db: sqlite3.Connection, digest: bytes) -> Range | None:
    row = db.execute(SQL["piece"], {"hash": digest}).fetchone()
    return Range(*row) if row else None


def blob_files(root: Path) -> list[Path]:
    """List the files under blobs/, known or not, and those that a crash left half written."""
    digit = "[0-9a-f]"
    return sorted((root / "blobs").glob(f"{digit * 2}/{digit * 64}*"))


def pieces_in(path: Path) -> Iterator[bytes]:
    """Yield the pieces of a blob file, without source.db.

    Raises DamagedError at one that is corrupt.
    """
    stored = memoryview(path.read_bytes())
    decompressor = zstandard.ZstdDecompressor()
    offset = 0
    while offset < len(stored):
        frame = decompressor.decompressobj()
        parts = []
        try:
            while not frame.eof and offset < len(stored):
                step = stored[offset : offset + _SCAN_STEP]
                parts.append(frame.decompress(step))
                offset += len(step) - len(frame.unused_data)
        except zstandard.ZstdError as error:
            raise DamagedError(f"{path} is corrupt.") from error
        if not frame.eof:
            raise DamagedError(f"{path} is cut short.")
        yield b"".join(parts)


def ranges(db: sqlite3.Connection, version: int, start: int = 0) -> Iterator[Range]:
    """Yield the version's pieces in order, from the one that holds byte `start`."""
    while True:
        batch = [Range(*row) for row in db.execute(SQL["ranges"], {"version": version, "start": start})]
        if not batch:
            return
        yield from batch
        start = batch[-1].offset + batch[-1].size


def all_blobs(db: sqlite3.Connection) -> list[str]:
    return [blob for (blob,) in db.execute(SQL["blobs"])]


def live_pieces(db: sqlite3.Connection, blob: str) -> list[Range]:
    """List the blob's pieces that some version is made of."""
    return [Range(*row) for row in db.execute(SQL["live_pieces"], {"blob": blob})]


class _Decompressor(threading.local):
    """Decompresses frames.

    It remembers the last, as a file's first piece is read several times in a row.
    """

    def __init__(self) -> None:
        self._zstd = zstandard.ZstdDecompressor()
        self._frame = b""
        self._piece = b""

    def __call__(self, frame: bytes, size: int) -> bytes:
        if zstandard.frame_content_size(frame) != size:  # Or a flipped bit could ask for terabytes.
            raise zstandard.ZstdError
        if frame != self._frame:
            self._piece = self._zstd.decompress(frame)
            self._frame = frame
        return self._piece


_decompressed = _Decompressor()


def read_pieces(root: Path, pieces: Iterable[Range]) -> Iterator[bytes]:
    for blob, group in groupby(pieces, key=lambda piece: piece.blob):
        path = blob_path(root, blob)
        try:
            with path.open("rb") as file:
                for piece in group:
                    file.seek(piece.stored_offset)
                    frame = file.read(piece.stored_size)
                    yield _decompressed(frame, piece.size)
        except (FileNotFoundError, zstandard.ZstdError) as error:
            message = f"The blob {path} is missing or corrupt. Run `threadkeep doctor --repair`."
            raise DamagedError(message) from error


def sound_piece(root: Path, piece: Range) -> bytes | None:
    """Return the piece's bytes, if they are there and match its hash."""
    try:
        (data,) = read_pieces(root, [piece])
    except DamagedError:
        return None
    return data if sha256(data).digest() == piece.hash else None


def read_version(
    root: Path, db: sqlite3.Connection, version: int, start: int = 0, end: int | None = None
) -> Iterator[bytes]:
    """Yield the version's bytes from `start` to `end`, a piece at a time."""
    while end is None or start < end:
        pieces, again = tee(ranges(db, version, start))
        try:
            for piece, data in zip(again, read_pieces(root, pieces), strict=True):
                stop = None if end is None else end - piece.offset
                yield data[start - piece.offset : stop]
                start = piece.offset + piece.size
                if end is not None and start >= end:
                    break
            return
        except DamagedError:
            # Readers take no lock, so the piece may just have been packed into another blob.
            moved = next(ranges(db, version, start), None)
            if moved is None or sound_piece(root, moved) is None:
                raise
