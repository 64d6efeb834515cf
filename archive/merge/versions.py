"""Telling which of another archive's file versions we have, have the start of, or lack."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from ..errors import DamagedError
from ..store import blobs
from ..store.blobs import Range
from ..store.catalog import FileKey
from ..store.statements import statements

SQL = statements(__file__)
_MOST_COMPARED = 8  # A document that is rewritten at every turn has thousands of versions.
_BLANKS = re.compile(rb" {2,}")


@dataclass(eq=False)
class Stored:
    """One version of a file, in either archive."""

    id: int
    key: FileKey
    number: int
    size: int
    acquired_at: int
    pieces: list[Range]
    piece: Callable[[Range], bytes | None]

    @cached_property
    def digest(self) -> str:
        """Name the file and its bytes as the source had them, before anything was forgotten."""
        hashes = b"".join(map(_source_hash, self.pieces))
        return sha256(repr(tuple(self.key)).encode() + hashes).hexdigest()[:32]

    @property
    def is_blanked(self) -> bool:
        return any(piece.original for piece in self.pieces)

    def bytes_of(self, piece: Range) -> bytes:
        data = self.piece(piece)
        if data is None:
            raise DamagedError(f"Part of {self.key} is missing or corrupt.")
        return data

    def read(self, start: int) -> Iterator[bytes]:
        for piece in self.pieces:
            if piece.offset + piece.size > start:
                yield self.bytes_of(piece)[max(start - piece.offset, 0) :]

    def between(self, start: int, end: int) -> bytes:
        inside = [piece for piece in self.pieces if piece.offset < end and piece.offset + piece.size > start]
        first = inside[0].offset
        return b"".join(map(self.bytes_of, inside))[start - first : end - first]


def _source_hash(piece: Range) -> bytes:
    return piece.original or piece.hash


def by_file(db: sqlite3.Connection, piece: Callable[[Range], bytes | None]) -> dict[FileKey, list[Stored]]:
    """List every file's versions in order. The files are in the order in which they were first stored."""
    found = defaultdict(list)
    for version, host, path, member, number, size, acquired_at in db.execute(SQL["versions"]).fetchall():
        key = FileKey(host, path, member)
        found[key].append(Stored(version, key, number, size, acquired_at, list(blobs.ranges(db, version)), piece))
    return found


def without_equals(ours: list[Stored], theirs: list[Stored]) -> tuple[list[Stored], list[Stored]]:
    """Return the versions of one file that have no equal on the other side. It reads no bytes.

    Each of ours answers for only one of theirs, as a file can go back to an earlier content.
    """
    same = {(version.number, version.digest) for version in ours} & {(other.number, other.digest) for other in theirs}
    spare = defaultdict(list)
    for version in ours:
        if (version.number, version.digest) not in same:
            spare[version.digest].append(version)
    their_rest = []
    for other in theirs:
        if (other.number, other.digest) in same:
            continue
        if spare[other.digest]:
            spare[other.digest].pop(0)
        else:
            their_rest.append(other)
    return [version for versions in spare.values() for version in versions], their_rest


def counterpart(other: Stored, ours: list[Stored]) -> Stored | None:
    """Find the version of ours that is the same as theirs at an earlier or a later length."""
    likeliest_first = sorted(ours, key=lambda version: (version.number != other.number, -version.number))
    return next((version for version in likeliest_first[:_MOST_COMPARED] if _agree(version, other)), None)


def shared_start(ours: Stored, theirs: Stored) -> int:
    """Return how many of the first bytes both have in the very same pieces."""
    size = 0
    for one, other in zip(ours.pieces, theirs.pieces, strict=False):
        if one.hash != other.hash:
            break
        size += one.size
    return size


def _agree(ours: Stored, theirs: Stored) -> bool:
    """Whether the shorter is the start of the longer. Bytes are read only where the two were cut differently."""
    end = min(ours.size, theirs.size)
    # Blanks that reach a file's end leave no sign in the catalog, but such a version keeps its number.
    may_have_blanks = ours.is_blanked or theirs.is_blanked or ours.number == theirs.number
    our_hashes = {(piece.offset, piece.size): _source_hash(piece) for piece in ours.pieces}
    for piece in theirs.pieces:
        our_hash = our_hashes.get((piece.offset, piece.size))
        if piece.offset >= end or our_hash == _source_hash(piece):
            continue
        if our_hash and not may_have_blanks:
            return False
        stop = min(piece.offset + piece.size, end)
        their_bytes = theirs.between(piece.offset, stop)
        try:
            our_bytes = ours.between(piece.offset, stop)
        except DamagedError:  # Theirs is then stored as a version of its own.
            return False
        if our_bytes != their_bytes and not (may_have_blanks and _equal_but_for_blanks(our_bytes, their_bytes)):
            return False
    return True


def _equal_but_for_blanks(one: bytes, other: bytes) -> bool:
    return _with_blanks_of(one, other) == _with_blanks_of(other, one)


def _with_blanks_of(data: bytes, blanked: bytes) -> bytearray:
    result = bytearray(data)
    for blank in _BLANKS.finditer(blanked):
        result[blank.start() : blank.end()] = blank.group()
    return result
