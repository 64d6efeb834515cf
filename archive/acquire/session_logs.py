"""The log of one session of a database: which rows to append to it, and where its marks go.

archive/sources/rows.py says how a parser reads the marks.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_digest, xxh3_128_digest

from ..sources.contract import Source
from ..sources.rows import REWIND, SAVE
from .tables import CopiedRow, line_of

DIGEST_BYTES = 8


class Log(msgspec.Struct, array_like=True):
    """What is noted of a log, to know whether it can be appended to."""

    settled: int  # How many ordered rows come before its last SAVE.
    settled_digest: bytes  # Of their bearing.
    row_digests: bytes


class _Row(NamedTuple):
    digest: bytes
    bearing: bytes | None  # A digest. None for a row whose place does not matter; the others are "ordered".
    is_unfinished: bool
    is_total: bool


def digest_of(line: bytes) -> bytes:
    return xxh3_64_digest(line)


def split_digests(joined: bytes) -> set[bytes]:
    return {joined[at : at + DIGEST_BYTES] for at in range(0, len(joined), DIGEST_BYTES)}


class Outline:
    """A session's rows as they are now, as digests. Its methods are given those same rows again."""

    def __init__(self, source: Source, rows: Iterable[CopiedRow]) -> None:
        self._save = line_of(source, "", "mark", SAVE)
        self._rewind = line_of(source, "", "mark", REWIND)
        self._rows = [_outlined(row) for row in rows]
        self._ordered = [number for number, row in enumerate(self._rows) if row.bearing]
        self._settled = self._count_settled()

    def _count_settled(self) -> int:
        """Count the ordered rows that are not expected to change: all before the last, or an unfinished one."""
        ordered = [self._rows[number] for number in self._ordered]
        last = max(len(ordered) - 1, 0)
        unfinished = max((place for place, row in enumerate(ordered) if row.is_unfinished), default=last)
        after_totals = max((place + 1 for place, row in enumerate(ordered) if row.is_total), default=0)
        return max(unfinished, after_totals)

    def continues(self, log: Log) -> bool:
        """Whether the rows before the log's SAVE still leave the parser as they did."""
        return log.settled <= len(self._ordered) and self._digest_of_first(log.settled) == log.settled_digest

    def log(self, before: Log | None) -> Log:
        settled = max(self._settled, before.settled if before else 0)
        return Log(settled, self._digest_of_first(settled), b"".join(row.digest for row in self._rows))

    def whole(self, rows: Iterable[CopiedRow]) -> Iterator[bytes]:
        """Yield the lines of a new log."""
        if not self._settled and self._ordered:
            yield self._save
        last_settled = self._ordered[self._settled - 1] if self._settled else None
        for number, row in enumerate(rows):
            yield row.line
            if number == last_settled:
                yield self._save

    def appended(self, rows: Iterable[CopiedRow], log: Log) -> Iterator[bytes]:
        """Yield the lines that bring the log up to date: the rows after its SAVE, and then any others that changed."""
        tail = set(self._ordered[log.settled :])
        last_settled = self._ordered[self._settled - 1] if self._settled > log.settled else None
        stored = split_digests(log.row_digests)
        totals_changed = any(row.is_total and row.digest not in stored for row in self._rows)
        others = []
        if self._ordered:
            yield self._rewind
        for number, (row, outlined) in enumerate(zip(rows, self._rows, strict=True)):
            if number in tail:
                yield row.line
            elif outlined.digest not in stored or (outlined.is_total and totals_changed):
                others.append(row.line)
            if number == last_settled:
                yield self._save
        yield from others

    def _digest_of_first(self, count: int) -> bytes:
        return xxh3_128_digest(b"".join(self._rows[number].bearing or b"" for number in self._ordered[:count]))


def _outlined(row: CopiedRow) -> _Row:
    table = row.table
    digest = digest_of(row.line)
    bearing: bytes | None = digest
    if table.bearing:
        part = table.bearing(row.row)
        bearing = None if part is None else digest_of(msgspec.json.encode([table.name, part]))
    is_unfinished = table.unfinished is not None and table.unfinished(row.row)
    return _Row(digest, bearing, is_unfinished, table.totals)
