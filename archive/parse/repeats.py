"""What of a version only repeats earlier ones: an older copy of a file that was put back, or last month's chats."""

import json
import sqlite3
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import DamagedError
from ..sources.contract import Record
from ..store import blobs, catalog
from ..store.catalog import Version
from ..store.statements import statements

SQL = statements(__file__)
_VERSIONS_COMPARED = 8  # The largest. A document that is rewritten at every turn has thousands.


def repeated_bytes(root: Path, db: sqlite3.Connection, version: Version) -> int:
    """Return how many of the version's first bytes an earlier version of its file has too."""
    longest = 0
    if version.number > 1:
        for earlier in catalog.largest_before(db, version, _VERSIONS_COMPARED):
            with suppress(DamagedError):
                longest = max(longest, _common_start(root, db, version.id, earlier))
    return longest


def known_pieces(db: sqlite3.Connection, version: Version, damaged: Sequence[int] = ()) -> tuple[tuple[int, int], ...]:
    """For an export of chats, list the start and end of each piece that an earlier, sound export has too."""
    if not _may_be_export(version):
        return ()
    return tuple(db.execute(SQL["known_pieces"], {"version": version.id, "damaged": json.dumps(damaged)}))


def damaged_exports(root: Path, db: sqlite3.Connection, unparsed: list[Version], *, more_to_come: bool) -> list[int]:
    """List the exports among these whose parsing will stop at lost bytes. No later one can rely on them."""
    exports = sorted(version.id for version in unparsed if _may_be_export(version))
    newest = db.execute(SQL["newest_export"]).fetchone() if exports else None
    is_sound: dict[bytes, bool] = {}
    damaged = []
    for export in exports:
        if (export,) == newest and not more_to_come:
            break
        for piece in list(blobs.ranges(db, export)):
            if piece.hash not in is_sound:
                is_sound[piece.hash] = blobs.sound_piece(root, piece) is not None
            if not is_sound[piece.hash]:
                damaged.append(export)
                break
    return damaged


def _may_be_export(version: Version) -> bool:
    return "conversations" in version.path


def is_within(pieces: Sequence[tuple[int, int]], record: Record) -> bool:
    following = bisect_left(pieces, (record.offset + 1,))
    if not following:
        return False
    _, end = pieces[following - 1]
    return record.offset + len(record.data) <= end


def _common_start(root: Path, db: sqlite3.Connection, one: int, other: int) -> int:
    offset = 0
    for ours, theirs in zip(blobs.ranges(db, one), blobs.ranges(db, other), strict=False):
        if ours.hash != theirs.hash:
            break
        offset += ours.size
    left_blocks = blobs.read_version(root, db, one, offset)
    right_blocks = blobs.read_version(root, db, other, offset)
    left = b""
    right = b""
    while True:
        left = left or next(left_blocks, b"")
        right = right or next(right_blocks, b"")
        size = min(len(left), len(right))
        if not size:
            return offset
        if left[:size] != right[:size]:
            # The highest bit that differs is in the first byte that does.
            difference = int.from_bytes(left[:size]) ^ int.from_bytes(right[:size])
            return offset + (size * 8 - difference.bit_length()) // 8
        offset += size
        left = left[size:]
        right = right[size:]
