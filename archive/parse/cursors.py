"""What is left to parse, and the messages between the pass and its parse workers."""

from typing import NamedTuple

from threadkeep.archive.store.catalog import Version
from threadkeep.archive.store.derived import Connection


class Cursor(NamedTuple):
    version: Version
    offset: int = 0
    source: str | None = None
    state: bytes | None = None

    @property
    def remaining(self) -> int:
        return max(self.version.size - self.offset, 0)


class ParseJob(NamedTuple):
    cursors: list[Cursor]
    budget: int
    chunk_bytes: int
    max_record_bytes: int


class Parsed(NamedTuple):
    packages: list[str]
    unfinished: list[Cursor]
    bytes: int
    rows: int


def owed(index: Connection, versions: list[Version]) -> list[Cursor]:
    """A cursor for each of these versions that holds bytes which no receipt has seen."""
    seen = dict(index.execute("SELECT version, seen FROM receipts").fetchall())
    return [cursor(index, version) for version in versions if seen.get(version.id, 0) < version.size]


def cursor(index: Connection, version: Version) -> Cursor:
    rows = index.execute("SELECT offset, source, state FROM receipts WHERE version = ?", (version.id,)).fetchall()
    return Cursor(version, *rows[0]) if rows else Cursor(version)
