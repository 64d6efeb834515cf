"""Which tables of a tool's database are copied, and their rows in order.

The tables that the source lists are copied as it says. Of any other, only the rows that name a session
are, without the columns that may hold login data. What is left out is named, with its size.
"""

import heapq
import logging
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from ..parse.unknown import session_column
from ..sources.contract import Row, Source, Table
from ..sources.rows import stands_alone
from .selections import (
    Selection,
    SessionId,
    columns_of,
    has_rowid,
    is_readable,
    quoted,
    read_rows,
    select_listed,
    stamps_in,
)

logger = logging.getLogger(__name__)
_NEWEST_SESSIONS = 4  # For each table.
_LOGIN_WORDS = r"o?auth\w*?|cred(?:ential)?s?|secrets?|passw(?:or)?ds?|cookies?|jwt|bearer"
_LOGIN_TABLE = re.compile(rf"(?:^|_)(?:{_LOGIN_WORDS}|accounts?|logins?|shares?|settings?|config|env)(?:$|_)")
_LOGIN_COLUMN = re.compile(
    rf"(?:^|_)(?:{_LOGIN_WORDS}|headers|env)(?:$|_)"
    r"|(?:^|_)token(?:$|_(?:hash|value))|(?:api|private|access|signing|encryption)_?key|(?:access|refresh)_?token"
)
_TOKEN_STORE = re.compile(r"(?:^|_)(?:tokens|keys)$")


class CopiedRow(NamedTuple):
    session: SessionId
    table: Table
    row: Row
    line: bytes


def line_of(source: Source, table: str, kind: str, content: object) -> bytes:
    """Encode one line of a dump. `kind` is "row", "not_copied" or "mark"."""
    return msgspec.json.encode({"source": source.name, "table": table, kind: content}) + b"\n"


def fits(db: sqlite3.Connection, source: Source) -> bool:
    """Whether the database has the tables and columns that mark it as this source's."""
    needed = [table for table in source.tables if table.needs]
    return bool(needed) and all({*table.needs, *table.order} <= {*columns_of(db, table.name)} for table in needed)


class Tables:
    """The tables of one snapshot. Each reading gives the same."""

    def __init__(self, db: sqlite3.Connection, source: Source) -> None:
        self._db = db
        self.source = source
        self._copied = [selection for table in source.tables if (selection := select_listed(db, table))]
        self._others: dict[str, str | None] = {}  # Each with the column that names a session, if rows are copied.
        self._not_copied: dict[str, bytes] | None = None
        known = {table.name for table in source.tables}
        for name in _ordinary_tables(db):
            if name not in known:
                self._add_new(name)

    def lines(self) -> Iterator[bytes]:
        yield from self.not_copied().values()
        for row in self.rows():
            yield row.line

    def rows(self, sessions: Collection[SessionId] | None = None) -> Iterator[CopiedRow]:
        """Yield the rows of these sessions in order. With no `sessions`, yield every row."""
        return self._merged(self._copied, sessions)

    def loose_rows(self) -> Iterator[CopiedRow]:
        """Yield the rows of the tables that have no sessions."""
        return self._merged([selection for selection in self._copied if not selection.order], None)

    def with_context(self, sessions: Collection[SessionId]) -> set[SessionId]:
        """Return these sessions, and all those whose rows must be read before theirs."""
        naming = [selection for selection in self._copied if selection.table.context]
        found = set(sessions)
        added = found.copy()
        while added and naming:
            named = {row.table.context(row.row) for row in self._merged(naming, added) if row.table.context}
            added = {session for session in named - found if session is not None}
            found |= added
        return found

    def stamps(self) -> tuple[dict[SessionId, list[object]], set[SessionId]]:
        """Return each session's row counts, rowids and update times, and the sessions with the newest rows.

        An index usually has all of this, so the rows themselves are not read.
        """
        stamps: dict[SessionId, list[object]] = defaultdict(list)
        newest: set[SessionId] = set()
        for selection in self._copied:
            if selection.session is None:
                continue
            last_rowids = {}
            for session, last_rowid, *marks in stamps_in(self._db, selection):
                stamps[session].append((selection.table.name, last_rowid, marks))
                last_rowids[session] = last_rowid or 0
            newest.update(heapq.nlargest(_NEWEST_SESSIONS, last_rowids, key=last_rowids.__getitem__))
        stamps.pop(None, None)
        return stamps, newest - {None}

    def not_copied(self) -> dict[str, bytes]:
        """Return a line for each table that has rows which are left out, with their number and size."""
        if self._not_copied is None:
            sizes = {name: self._left_out(name) for name in self._others} if self._is_worth_naming() else {}
            self._not_copied = {
                name: line_of(self.source, name, "not_copied", size) for name, size in sizes.items() if size
            }
        return self._not_copied

    def _is_worth_naming(self) -> bool:
        """An editor has a database for each workspace, with the right tables and no chat in them."""
        if self.source.listed_tables_only and fits(self._db, self.source):
            return next(self.rows(), None) is not None
        return True

    def _left_out(self, name: str) -> dict[str, int] | None:
        try:
            rows, size = _size_left_out(self._db, name, columns_of(self._db, name), self._others[name])
        except sqlite3.DatabaseError as error:  # A damaged table must not cost the transcripts beside it.
            logger.info("The table %s cannot be read: %s", name, error)
            return {"rows": 0, "bytes": 0}
        return {"rows": rows, "bytes": size} if rows else None

    def _merged(self, selections: list[Selection], sessions: Collection[SessionId] | None) -> Iterator[CopiedRow]:
        streams = [read_rows(self._db, selection, sessions) for selection in selections]
        merged = heapq.merge(*streams, key=itemgetter(0))
        # Each run is of one session, and of one table or of some keys of it.
        for (session, _), run in groupby(merged, key=lambda found: (found.session, found.table.name)):
            first = next(run)
            table = first.table
            rows: Iterable[Row] = (found.row for found in chain([first], run))
            if table.prepare:
                rows = chain.from_iterable(map(table.prepare, rows))
            for row in table.arrange(list(rows)) if table.arrange else rows:
                yield CopiedRow(session, table, row, line_of(self.source, table.name, "row", row))

    def _add_new(self, name: str) -> None:
        columns = columns_of(self._db, name)
        session = session_column(name, columns)
        words = _snake_case(name)
        may_hold_logins = self.source.listed_tables_only or _LOGIN_TABLE.search(words) or _TOKEN_STORE.search(words)
        if session is None or may_hold_logins or not is_readable(self._db, name):
            self._others[name] = None
            return
        self._others[name] = session
        harmless = [column for column in columns if column == session or not _is_login_column(column)]
        order = (session, *(column for column in ("seq", "id") if column in columns))
        table = Table(name, order, bearing=stands_alone)
        self._copied.append(Selection(table, harmless, order, has_rowid(self._db, name), is_listed=False))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def _is_login_column(column: str) -> bool:
    return _LOGIN_COLUMN.search(_snake_case(column)) is not None


def _ordinary_tables(db: sqlite3.Connection) -> list[str]:
    """List the tables, less SQLite's own and those of search indexes, which repeat other tables."""
    found = db.execute("SELECT name, rootpage = 0 FROM sqlite_schema WHERE type = 'table' ORDER BY name").fetchall()
    virtual = [name for name, is_virtual in found if is_virtual]
    parts = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat")
    hidden = {*virtual, *(f"{name}_{part}" for name in virtual for part in parts)}
    return [name for name, _ in found if name not in hidden and not name.startswith("sqlite_")]


def _size_left_out(db: sqlite3.Connection, table: str, columns: list[str], session: str | None) -> tuple[int, int]:
    """Count the rows that name no session, and their bytes."""
    sizes = ", ".join(f"total(length(CAST({quoted(column)} AS BLOB)))" for column in columns)
    where = f"WHERE {quoted(session)} IS NULL" if session else ""
    rows, *column_bytes = db.execute(f"SELECT count(*), {sizes} FROM {quoted(table)} {where}").fetchone()
    return rows, int(sum(column_bytes))
