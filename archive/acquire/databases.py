"""Transcripts that a tool keeps as rows, in a live SQLite database or a file for each, written out as JSON lines.

Only the tables that a source names are read, so the login data in the same database is never copied.
"""

import heapq
import os
import re
import sqlite3
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from threadkeep.archive import sources
from threadkeep.archive.acquire.containers import Member, reading_source
from threadkeep.archive.acquire.discover import printable
from threadkeep.archive.errors import UnreadableError
from threadkeep.archive.parse.heads import objects_in
from threadkeep.archive.sources.contract import Source, Table

MAGIC = b"SQLite format 3\0"
_USUAL_NAMES = ("state.db", "opencode.db")
_OPENCODE_MESSAGE = r"[/\\]message[/\\][^/\\]+[/\\]msg[-_][^/\\]+\.json$"
Row = tuple[str, dict[str, Any]]


def holds_rows(path: str, magic: bytes) -> bool:
    return magic == MAGIC or (path.endswith(".json") and re.search(_OPENCODE_MESSAGE, path) is not None)


def source_of(path: str) -> Source | None:
    """Whose rows these are. Any database in a home folder may be asked, so this leaves no lock or file behind."""
    if re.search(_OPENCODE_MESSAGE, path):
        file = Path(path)
        with reading_source():  # A damaged file's parts are worth keeping. An empty file is still being written.
            has_parts = (file.parents[2] / "part" / file.stem).is_dir() and file.stat().st_size > 0
        is_message = has_parts or _object_at(file).keys() >= {"id", "sessionID", "role"}
        return sources.registry()["opencode"] if is_message else None
    try:
        with closing(_connect(path, immutable=not _has_log(path), timeout=0.2)) as db:
            return next((source for source in sources.registry().values() if _fits(db, source)), None)
    except sqlite3.Error as error:
        if Path(path).name in _USUAL_NAMES:
            raise UnreadableError(f"A database that cannot be read ({error}).") from error
        return None


def as_text(root: Path, path: str, file: Member) -> Member | None:
    """The transcript rows as a JSON-lines file. None if no source knows them."""
    if (source := source_of(path)) is None:
        return None
    rows = _opencode_files(Path(path)) if re.search(_OPENCODE_MESSAGE, path) else _snapshot(path, source)
    handle, name = tempfile.mkstemp(dir=root / "staging")

    def opener() -> IO[bytes]:
        return open(name, "rb")

    weakref.finalize(opener, _discard, name)
    with open(handle, "wb") as dump:
        for table, row in rows:
            dump.write(msgspec.json.encode({"source": source.name, "table": table, "row": row}) + b"\n")
        return file._replace(size=dump.tell(), open=opener)


def _discard(name: str) -> None:
    with suppress(OSError):  # The next pass empties the staging folder.
        os.unlink(name)


def _has_log(path: str) -> bool:
    return os.path.exists(f"{path}-wal") or os.path.exists(f"{path}-journal")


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


def _snapshot(path: str, source: Source) -> Iterator[Row]:
    # SQLite cannot read a WAL database in a read-only folder, such as a backup, unless told that it will not change.
    immutable = not _has_log(path) and not os.access(Path(path).parent, os.W_OK)
    try:
        with closing(_connect(path, immutable, timeout=5)) as db:
            db.execute("BEGIN")
            tables = [_rows(db, table) for table in source.tables if _columns(db, table) > {*table.order}]
            yield from (row for _, row in heapq.merge(*tables, key=lambda keyed: keyed[0]))
    except sqlite3.Error as error:
        raise UnreadableError(f"A database that cannot be read ({error}).") from error


def _rows(db: sqlite3.Connection, table: Table) -> Iterator[tuple[list[tuple[bool, Any]], Row]]:
    cursor = db.execute(f"SELECT * FROM {table.name} ORDER BY {', '.join(table.order) or 1}")
    names = [column[0] for column in cursor.description]
    for values in cursor:
        row = dict(zip(names, values, strict=True))
        key = [(False, row[name]) if isinstance(row[name], int) else (True, str(row[name])) for name in table.order]
        yield key, (table.name, row)


def _object_at(path: Path) -> dict[str, Any]:
    with reading_source():
        return next(iter(objects_in(path.read_bytes())), {})


def _opencode_files(path: Path) -> Iterable[Row]:
    """Before its database, OpenCode kept each row in a file. A part does not say who wrote it; its message does."""
    storage, session = path.parents[2], path.parent.name
    sessions = [found for folder in sorted(storage.glob("session/*")) if (found := folder / f"{session}.json").exists()]
    parts = sorted((storage / "part" / path.stem).glob("*.json"))
    for table, files in (("session", sessions), ("message", [path]), ("part", parts)):
        for file in files:
            # A damaged file is kept as text, and becomes a problem that costs only itself.
            with reading_source():
                data = _object_at(file) or file.read_text("utf-8", "replace")
            yield (
                table,
                {
                    "id": printable(file.stem),
                    "session_id": printable(session),
                    "message_id": printable(path.stem),
                    "data": data,
                },
            )
