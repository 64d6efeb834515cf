"""Transcripts that a tool keeps as rows, in a live SQLite database or a file for each, read as JSON lines.

Only the tables that a source names are read, so the login data in the same database is never copied.
"""

import heapq
import io
import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import msgspec

from .. import sources, stalls
from ..errors import UnreadableError
from ..parse.heads import objects_in, portable
from ..sources.contract import Source, Table
from .containers import BLOCK_BYTES, Member, Opener, plain_blocks, reading_source
from .scanner import printable

MAGIC = b"SQLite format 3\0"
_USUAL_NAMES = ("state.db", "opencode.db")
_LOG_SUFFIXES = ("-wal", "-journal")
_OPENCODE_MESSAGE = re.compile(r"[/\\]message[/\\][^/\\]+[/\\]msg[-_][^/\\]+\.json$")
UNKNOWN_SIZE = 1 << 62
Row = tuple[str, dict[str, Any]]


def holds_rows(path: str, magic: bytes) -> bool:
    return magic == MAGIC or (path.endswith(".json") and _OPENCODE_MESSAGE.search(path) is not None)


@contextmanager
def as_text(path: str, file: Member) -> Iterator[tuple[Source, Member] | None]:
    """Whose rows these are, and the rows as a file of JSON lines. None if no source knows them.

    Each reading of that file gives the same lines. They are never written out, as some may be a forgotten session's.
    """
    with ExitStack() as stack:
        if _OPENCODE_MESSAGE.search(path):
            found = _opencode_files(portable(path), file)
        else:
            found = _snapshot(_unpacked(stack, path, file) if file.name else path, stack)
        if found is None:
            yield None
            return
        source, rows = found
        yield source, file._replace(size=UNKNOWN_SIZE, open=lambda: cast(IO[bytes], _Lines(source, rows())))


class _Lines(io.RawIOBase):
    def __init__(self, source: Source, rows: Iterator[Row]) -> None:
        self._source = source
        self._rows = rows

    def read(self, size: int = -1) -> bytes:
        """Whole lines, until they hold at least `size` bytes."""
        lines = bytearray()
        try:
            for table, row in self._rows:
                lines += msgspec.json.encode({"source": self._source.name, "table": table, "row": row}) + b"\n"
                if 0 <= size <= len(lines):
                    break
        except sqlite3.Error as error:
            raise UnreadableError(f"A database that cannot be read ({error}).") from error
        return bytes(lines)


def _unpacked(stack: ExitStack, path: str, file: Member) -> str:
    """SQLite reads only files. The copy may hold login data, so it is made outside the archive, and soon deleted."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="threadkeep-")))
    name = portable(path).name
    copy = folder / (name if name in _USUAL_NAMES else "database")
    openers = {"": file.open} | {suffix: file.neighbours.opener(name + suffix) for suffix in _LOG_SUFFIXES}
    for suffix, opener in openers.items():
        if opener:
            with open(f"{copy}{suffix}", "wb", buffering=BLOCK_BYTES) as target:
                target.writelines(plain_blocks(opener, file.size))
    return str(copy)


def _snapshot(path: str, stack: ExitStack) -> tuple[Source, Callable[[], Iterator[Row]]] | None:
    source = _source_of(path)
    if source is None:
        return None
    # SQLite cannot read a WAL database in a read-only folder, such as a backup, unless told that it will not change.
    immutable = not _has_log(path) and not os.access(Path(path).parent, os.W_OK)
    try:
        db = stack.enter_context(closing(_connect(path, immutable, timeout=5)))
        db.set_progress_handler(stalls.progress, 100_000)  # Sorting a large table takes a while.
        db.execute("BEGIN")
        tables = [table for table in source.tables if _columns(db, table) > {*table.order}]
    except sqlite3.Error as error:
        raise UnreadableError(f"A database that cannot be read ({error}).") from error

    def rows() -> Iterator[Row]:
        for _, row in heapq.merge(*(_rows(db, table) for table in tables), key=lambda keyed: keyed[0]):
            yield row

    return source, rows


def _source_of(path: str) -> Source | None:
    """Any database in a home folder may be asked, so this leaves no lock or file behind."""
    try:
        with closing(_connect(path, immutable=not _has_log(path), timeout=0.2)) as db:
            return next((source for source in sources.registry().values() if _fits(db, source)), None)
    except sqlite3.Error as error:
        if Path(path).name in _USUAL_NAMES:
            raise UnreadableError(f"A database that cannot be read ({error}).") from error
        return None


def _has_log(path: str) -> bool:
    return any(os.path.exists(path + suffix) for suffix in _LOG_SUFFIXES)


def _connect(path: str, immutable: bool, timeout: float) -> sqlite3.Connection:
    address = f"{Path(path).absolute().as_uri()}?mode=ro&immutable={immutable:d}"
    db = sqlite3.connect(address, timeout, uri=True, isolation_level=None)
    db.text_factory = partial(str, encoding="utf-8", errors="replace")
    return db


def _columns(db: sqlite3.Connection, table: Table) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table.name,))}


def _fits(db: sqlite3.Connection, source: Source) -> bool:
    needed = [table for table in source.tables if table.needs]
    return bool(needed) and all(_columns(db, table) >= {*table.needs, *table.order} for table in needed)


def _rows(db: sqlite3.Connection, table: Table) -> Iterator[tuple[list[tuple[bool, Any]], Row]]:
    cursor = db.execute(f"SELECT * FROM {table.name} ORDER BY {', '.join(table.order) or 1}")
    names = [column[0] for column in cursor.description]
    for values in cursor:
        row = dict(zip(names, values, strict=True))
        key = [(False, row[name]) if isinstance(row[name], int) else (True, str(row[name])) for name in table.order]
        yield key, (table.name, row)


def _data_in(opener: Opener) -> dict[str, Any] | str:
    """A damaged file is kept as text, and becomes a problem that costs only itself."""
    with reading_source(), opener() as file:
        data = file.read()
    stalls.progress()
    return next(iter(objects_in(data)), {}) or data.decode("utf-8", "replace")


def _opencode_files(path: PurePosixPath, file: Member) -> tuple[Source, Callable[[], Iterator[Row]]] | None:
    """Before its database, OpenCode kept each row in a file. A part does not say who wrote it; its message does."""
    around = file.neighbours
    session = path.parent.name
    message = _data_in(file.open)
    parts = [name for name in around.names_in(f"../../part/{path.stem}") if name.endswith(".json")]
    is_message = isinstance(message, dict) and message.keys() >= {"id", "sessionID", "role"}
    # A damaged file's parts are worth keeping. An empty file is still being written.
    if not (is_message or (parts and file.size)):
        return None

    def row(table: str, name: str, data: dict[str, Any] | str) -> Row:
        keys = {"id": printable(name), "session_id": printable(session), "message_id": printable(path.stem)}
        return table, {**keys, "data": data}

    rows = []
    for project in around.names_in("../../session"):
        if opener := around.opener(f"../../session/{project}/{session}.json"):
            rows.append(row("session", session, _data_in(opener)))
    rows.append(row("message", path.stem, message))
    for part in parts:
        if opener := around.opener(f"../../part/{path.stem}/{part}"):
            rows.append(row("part", part.removesuffix(".json"), _data_in(opener)))
    return sources.registry()["opencode"], partial(iter, rows)
