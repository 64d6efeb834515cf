"""Checking a blob against its name and its pieces, with one decompression.

Its stored bytes are read and hashed at every check. Only bytes that have passed already are not decompressed again, so
maintenance decompresses a blob once, however many of its steps check it or its copy.
"""

import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import zstandard

from ..store import blobs
from ..store.blobs import Range

_passed: set[bytes] = set()  # For this process: digests of the stored bytes and the pieces of whole blobs.


def is_whole(root: Path, db: sqlite3.Connection, blob: str) -> bool:
    """Whether the file is there, has the bytes that it is named for, and has each piece where source.db says."""
    try:
        stored = blobs.blob_path(root, blob).read_bytes()
    except FileNotFoundError:
        return False
    return holds(stored, db, blob)


def holds(stored: bytes, db: sqlite3.Connection, blob: str) -> bool:
    """Whether these are the stored bytes of a whole blob."""
    pieces = blobs.live_pieces(db, blob)
    check = sha256(sha256(stored).digest() + repr((blob, pieces)).encode()).digest()
    if check not in _passed and _decompresses_to(stored, blob, pieces):
        _passed.add(check)
    return check in _passed


def piece_in(stored: bytes, piece: Range) -> bytes | None:
    """Return a piece from the stored bytes of its blob, if it is there and matches its hash."""
    frame = memoryview(stored)[piece.stored_offset : piece.stored_offset + piece.stored_size]
    try:
        if zstandard.frame_content_size(frame) != piece.size:  # Or a flipped bit could ask for terabytes.
            return None
        data = zstandard.ZstdDecompressor().decompress(frame)
    except zstandard.ZstdError:
        return None
    return data if sha256(data).digest() == piece.hash else None


def _decompresses_to(stored: bytes, blob: str, pieces: list[Range]) -> bool:
    digest = sha256()
    offset = 0
    try:
        for piece in pieces:
            for block in _unused_frames(stored[offset : piece.stored_offset]):
                digest.update(block)
            data = piece_in(stored, piece)
            if data is None:
                return False
            digest.update(data)
            offset = piece.stored_offset + piece.stored_size
        for block in _unused_frames(stored[offset:]):
            digest.update(block)
    except zstandard.ZstdError:
        return False
    return digest.hexdigest() == blob


def _unused_frames(stored: bytes) -> Iterator[bytes]:
    """Decompress frames that no version needs. The blob's name covers them too."""
    if stored:
        reader = zstandard.ZstdDecompressor().stream_reader(stored, read_across_frames=True)
        while block := reader.read(1 << 20):
            yield block
