"""What is left to parse, and the messages between the pass and its parse workers."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ..sources.contract import Source
from ..store.catalog import Version
from ..store.generations import Connection
from .accounting import Ledger
from .framing import Framer

MAX_PROBLEM_ROWS = 100  # For one version. One more row counts the rest.
# For each session lately seen in the file: its last entry, how many entries it has had, and their
# latest time.
Tails = dict[int, tuple[int, int, int]]


class Saved(msgspec.Struct, array_like=True):
    """All that is carried from one chunk of a file to the next."""

    parser: msgspec.Raw
    tails: Tails
    framer: Framer
    problems: int  # How many the file has had so far.
    ledger: Ledger


class Cursor(NamedTuple):
    version: Version
    offset: int = 0
    source: str | None = None
    state: bytes | None = None
    repeated: int = 0  # How many of its first bytes an earlier version of the file has too.
    known: tuple[tuple[int, int], ...] = ()  # The start and end of each piece that an earlier export has too.
    most_problem_rows: int = MAX_PROBLEM_ROWS
    recognised: str | None = None  # The format that acquire has just found it to have.

    @property
    def remaining(self) -> int:
        return max(self.version.size - self.offset, 0)

    def resume(self, source: Source) -> tuple[Saved | None, Any]:
        """Return what was saved, and the parser's state.

        With nothing saved, the file is read from its first byte.
        """
        if self.state and self.source == source.name and source.layout in ("json", "marked"):
            with suppress(msgspec.ValidationError):  # Another version of the parser saved it.
                saved = msgspec.msgpack.decode(self.state, type=Saved)
                return saved, msgspec.msgpack.decode(saved.parser, type=source.state)
        return None, source.state()


class ParseJob(NamedTuple):
    cursors: list[Cursor]
    budget: int
    chunk_bytes: int
    max_record_bytes: int

    def bytes_past_budget(self) -> int:
        """Return about how many bytes it will leave to later jobs."""
        return max(sum(cursor.remaining for cursor in self.cursors) - self.budget, 0)


class Unparsed(NamedTuple):
    """A version that stays pending, for a reason that is not in its own bytes."""

    path: str
    error: str
    is_damaged: bool  # Some of its blobs are missing or corrupt. Otherwise it met a bug.


class Parsed(NamedTuple):
    packages: list[str]
    unfinished: list[Cursor]
    bytes: int
    rows: int
    problems: int
    failures: list[Unparsed]
    staging_seconds: float


def pending(index: Connection, versions: list[Version]) -> list[Cursor]:
    """Return a cursor for each of these versions that holds bytes which no receipt has seen."""
    seen = dict(index.execute("SELECT version, seen FROM receipts").fetchall())
    return [cursor(index, version) for version in versions if seen.get(version.id, 0) < version.size]


def cursor(index: Connection, version: Version) -> Cursor:
    """Return where the version's receipt says to go on from."""
    query = "SELECT offset, source, state FROM receipts WHERE version = :version"
    for offset, source, state in index.execute(query, {"version": version.id}).fetchall():
        return Cursor(version, offset, source, state)
    return Cursor(version)
