"""Transcripts that a tool keeps as rows, in a live SQLite database or a file for each, read as JSON
lines.

tables.py chooses what is copied of a database, so that the login data in it never is.
"""

import io
import os
import re
import sqlite3
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from .. import sources, stalls
from ..errors import UnreadableError
from ..parse import unknown
from ..parse.heads import objects_in, portable
from ..sources.common import as_dict
from ..sources.contract import RowState, Source
from .containers import BLOCK_BYTES, Member, Neighbours, Opener, plain_blocks, reading_source
from .tables import Tables, fits, line_of
from .unknown_files import UnknownFiles
from .walker import printable, usual_folders

MAGIC = b"SQLite format 3\0"
_LOG_SUFFIXES = ("-wal", "-journal")
_OPENCODE_MESSAGE = re.compile(r"[/\\]message[/\\][^/\\]+[/\\]msg[-_][^/\\]+\.json$")
UNKNOWN_SIZE = 1 << 62
_NO_SOURCE_FITS = "Its tables are not those that Threadkeep knows of {origin}."
_ROWS_ARE_KEPT = " Rows that name a session are kept, for a later Threadkeep to read."


class BusyError(UnreadableError):
    """A database is locked, and nothing says that it is a tool's."""


class Dump(NamedTuple):
    source: Source
    file: Member  # The rows, as JSON lines.
    warning: str | None
    tables: Tables | None  # Where its sessions can be stored one by one.


class _Found(NamedTuple):
    source: Source
    lines: Callable[[], Iterator[bytes]]
    warning: str | None = None
    tables: Tables | None = None


def holds_rows(path: str, magic: bytes) -> bool:
    return magic == MAGIC or (path.endswith(".json") and _OPENCODE_MESSAGE.search(path) is not None)


@contextmanager
def dump(path: str, file: Member) -> Iterator[Dump | None]:
    """Present the file's rows as JSON lines. Yields None if they are no tool's.

    Each reading gives the same lines. They are never written out, as some may be a forgotten
    session's.
    """
    with ExitStack() as stack:
        if _OPENCODE_MESSAGE.search(path):
            found = _opencode_files(portable(path), file)
        else:
            found = _snapshot(path, _unpacked(stack, path, file) if file.name else path, stack)
        if found is None:
            yield None
            return

        def open_lines() -> IO[bytes]:
            return cast(IO[bytes], _Lines(found.lines()))

        yield Dump(found.source, file._replace(size=UNKNOWN_SIZE, open=open_lines), found.warning, found.tables)


@contextmanager
def reading_rows() -> Iterator[None]:
    """Turn the errors of a tool's database into UnreadableError, so that it is tried again by the next pass."""
    try:
        yield
    except sqlite3.Error as error:
        raise UnreadableError(f"A database that cannot be read ({error}).") from error


def in_blocks(lines: Iterator[bytes], size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Join whole lines, until they hold at least `size` bytes."""
    block = bytearray()
    with reading_rows():
        for line in lines:
            block += line
            if len(block) >= size:
                stalls.progress()
                yield bytes(block)
                block.clear()
    if block:
        yield bytes(block)


class _Lines(io.RawIOBase):
    def __init__(self, lines: Iterator[bytes]) -> None:
        self._blocks = in_blocks(lines)

    def read(self, size: int = -1) -> bytes:
        """Return a block of whole lines, or with no `size`, all that are left."""
        return b"".join(self._blocks) if size < 0 else next(self._blocks, b"")


def _unpacked(stack: ExitStack, path: str, file: Member) -> str:
    """Copy a database out of its ZIP.

    It may hold login data, so the copy is outside the archive, and soon gone.
    """
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="threadkeep-")))
    name = portable(path).name
    copy = folder / "database"
    openers = {"": file.open} | {suffix: file.neighbours.opener(name + suffix) for suffix in _LOG_SUFFIXES}
    for suffix, opener in openers.items():
        if opener:
            with open(f"{copy}{suffix}", "wb", buffering=BLOCK_BYTES) as target:
                target.writelines(plain_blocks(opener, file.size))
    return str(copy)


def _snapshot(path: str, on_disk: str, stack: ExitStack) -> _Found | None:
    """Begin a transaction on the database.

    `on_disk` differs from `path` for one that came out of a ZIP.
    """
    fitting = _fitting_source(path, on_disk)
    source = fitting or _source_by_place(path)
    if source is None:
        return None
    # SQLite cannot read a WAL database in a read-only folder, such as a backup, unless told that it
    # will not change.
    immutable = not _has_log(on_disk) and not os.access(Path(on_disk).parent, os.W_OK)
    with reading_rows():
        db = stack.enter_context(closing(_connect(on_disk, immutable, timeout=5)))
        db.set_progress_handler(stalls.progress, 100_000)  # Sorting a large table takes a while.
        db.execute("BEGIN")
        tables = Tables(db, source)
    if fitting and issubclass(source.state, RowState):
        return _Found(source, tables.lines, tables=tables)
    if fitting or unknown.is_stand_in(source.name):
        return _Found(source, tables.lines)
    kept = "" if source.listed_tables_only else _ROWS_ARE_KEPT
    return _Found(source, tables.lines, _NO_SOURCE_FITS.format(origin=source.origin) + kept)


def _fitting_source(path: str, on_disk: str) -> Source | None:
    """Find the source whose tables it has.

    Any database in a home folder may be asked, so this leaves no trace.
    """
    known = [source for source in sources.registry().values() if source.tables]
    is_expected = any(_is_named_as(source, path) or _lies_in_folder_of(source, path) for source in known)
    try:
        with closing(_connect(on_disk, not _has_log(on_disk), timeout=5 if is_expected else 0.2)) as db:
            fitting = [source for source in known if fits(db, source)]
    except sqlite3.Error as error:
        if is_expected:
            raise UnreadableError(f"A database that cannot be read ({error}).") from error
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise BusyError("A database that is locked.") from error
        return None
    # A fork of a tool has that tool's tables.
    return max(fitting, key=lambda source: (_lies_in_folder_of(source, path), _is_named_as(source, path)), default=None)


def _is_named_as(source: Source, path: str) -> bool:
    return any(map(portable(path).match, source.database_names))


def _lies_in_folder_of(source: Source, path: str) -> bool:
    return any(map(Path(path).is_relative_to, usual_folders(source.folders)))


def _source_by_place(path: str) -> Source | None:
    """Find whose database it is by where it lies, for one whose tables no source knows."""
    for source in sources.registry().values():
        for usual in usual_folders(source.folders) if source.tables else ():
            # A copy from another machine has the same name, in a folder of the same name. So has another editor's.
            is_copy = portable(path).parts[-2:] == usual.parts[-2:] and not source.listed_tables_only
            if is_copy or Path(path).is_relative_to(usual):
                return source
    found = unknown.locate(portable(path), is_stored=True)
    if found and UnknownFiles().should_keep(path):
        return unknown.stand_in(found.origin, is_json=True)
    return None


def _has_log(path: str) -> bool:
    return any(os.path.exists(path + suffix) for suffix in _LOG_SUFFIXES)


def _connect(path: str, immutable: bool, timeout: float) -> sqlite3.Connection:
    address = f"{Path(path).absolute().as_uri()}?mode=ro&immutable={immutable:d}"
    db = sqlite3.connect(address, timeout, uri=True, isolation_level=None)
    db.text_factory = partial(str, encoding="utf-8", errors="replace")
    return db


def _data_in(opener: Opener) -> dict[str, Any] | str:
    """Read a file's JSON object.

    A damaged file is kept as text, and becomes a problem that costs only itself.
    """
    with reading_source(), opener() as file:
        data = file.read()
    stalls.progress()
    return next(iter(objects_in(data)), {}) or data.decode("utf-8", "replace")


@lru_cache(maxsize=1)  # A session's files come together, and each pass has its own `around`.
def _message_ids(around: Neighbours) -> list[str]:
    names = around.names_in(".")
    return sorted(name.removesuffix(".json") for name in names if name.startswith("msg") and name.endswith(".json"))


def _last_part_of(message_id: str, around: Neighbours) -> str | None:
    """Name the last part that a revert has left of a reply. None if the reply may get more."""
    opener = around.opener(f"{message_id}.json")
    message = as_dict(_data_in(opener)) if opener else {}
    if not as_dict(message.get("time")).get("completed"):
        return None
    names = around.names_in(f"../../part/{message_id}")
    return max((name.removesuffix(".json") for name in names if name.endswith(".json")), default=None)


def _opencode_files(path: PurePosixPath, file: Member) -> _Found | None:
    """Gather a message with its session and its parts.

    Before its database, OpenCode kept each row in a file.
    """
    around = file.neighbours
    session = path.parent.name
    message = _data_in(file.open)
    parts = [name for name in around.names_in(f"../../part/{path.stem}") if name.endswith(".json")]
    is_message = isinstance(message, dict) and message.keys() >= {"id", "sessionID", "role"}
    # A damaged file's parts are worth keeping. An empty file is still being written.
    if not (is_message or (parts and file.size)):
        return None

    def row(table: str, name: str, data: dict[str, Any] | str) -> dict[str, Any]:
        keys = {"id": printable(name), "session_id": printable(session), "message_id": printable(path.stem)}
        return {"table": table, "row": {**keys, "data": data}}

    rows = []
    for project in around.names_in("../../session"):
        opener = around.opener(f"../../session/{project}/{session}.json")
        if opener:
            rows.append(row("session", session, _data_in(opener)))
    message_row = row("message", path.stem, message)
    # A revert deletes files, so only the file before this one shows which message it follows.
    ids = _message_ids(cast(Hashable, around))
    position = bisect_left(ids, path.stem)
    message_row["row"]["previous_id"] = printable(ids[position - 1]) if position else ""
    if position and isinstance(message, dict) and message.get("role") == "user":
        last_part = _last_part_of(ids[position - 1], around)
        if last_part:
            message_row["row"]["previous_part_id"] = printable(last_part)
    rows.append(message_row)
    for part in parts:
        opener = around.opener(f"../../part/{path.stem}/{part}")
        if opener:
            rows.append(row("part", part.removesuffix(".json"), _data_in(opener)))
    source = sources.registry()["opencode"]
    lines = [line_of(source, found["table"], "row", found["row"]) for found in rows]
    return _Found(source, partial(iter, lines))
