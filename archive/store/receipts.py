"""The tie between an index and the source.db that it was built from."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from . import catalog
from .catalog import FileKey
from .generations import Connection
from .statements import statements

SQL = statements(__file__)
_RECUT_BYTES = 2 << 20  # An append can merge the small pieces this far behind it.


class ParsedFile(NamedTuple):
    key: FileKey
    # Each one's hash, and that of its original if it is blanked.
    pieces: list[tuple[bytes, bytes | None]]


def note_content(index: Connection, source: sqlite3.Connection, version: int, start: int, end: int) -> None:
    """Record which pieces the bytes from `start` to `end` of a version are in."""
    values = {"version": version, "start": max(start - _RECUT_BYTES, 0), "end": end}
    index.executemany(SQL["add_file"], source.execute(SQL["file"], values).fetchall())
    index.execute(SQL["drop_pieces"], values)
    index.executemany(SQL["add_piece"], source.execute(SQL["pieces"], values).fetchall())


def note_last_change(index: Connection, source: sqlite3.Connection) -> None:
    index.execute(SQL["note_change"], {"change": catalog.last_change(source)})


def parsed_files(index: Connection) -> Iterator[ParsedFile]:
    """Yield every version that the index was built from, oldest first."""
    for version, *key in index.execute(SQL["files"]).fetchall():
        yield ParsedFile(FileKey(*key), index.execute(SQL["parsed_pieces"], {"version": version}).fetchall())
