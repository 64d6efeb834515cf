"""Which tables of a tool's database are copied, and their rows in order.

The tables that the source lists are copied whole. Of any other, only the rows that name a session
are, without the columns that may hold login data. What is left out is named, with its size.
"""

import heapq
import logging
import re
import sqlite3
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from ..parse.unknown import session_column
from ..sources.contract import Source, Table

logger = logging.getLogger(__name__)
Line = dict[str, Any]  # {"table", "row"}, or {"table", "not_copied"}.
SortKey = list[tuple[int, Any]]
_AFTER_EVERY_VALUE = (2, "")
_LOGIN_WORDS = r"o?auth\w*?|cred(?:ential)?s?|secrets?|passw(?:or)?ds?|cookies?|jwt|bearer"
_LOGIN_TABLE = re.compile(rf"(?:^|_)(?:{_LOGIN_WORDS}|accounts?|logins?|shares?|settings?|config|env)(?:$|_)")
_LOGIN_COLUMN = re.compile(
    rf"(?:^|_)(?:{_LOGIN_WORDS}|headers|env)(?:$|_)"
    r"|(?:^|_)token(?:$|_(?:hash|value))|(?:api|private|access|signing|encryption)_?key|(?:access|refresh)_?token"
)
_TOKEN_STORE = re.compile(r"(?:^|_)(?:tokens|keys)$")


class Selection(NamedTuple):
    """What is copied of one table."""

    name: str
    columns: list[str]
    order: tuple[str, ...]
    # For a table that the source does not list: the column that names the session.
    session: str | None = None


def fits(db: sqlite3.Connection, source: Source) -> bool:
    """Whether the database has the tables and columns that mark it as this source's."""
    needed = [table for table in source.tables if table.needs]
    return bool(needed) and all({*table.needs, *table.order} <= {*_columns(db, table.name)} for table in needed)


class Tables:
    """The tables of one snapshot. Each call of `lines` gives the same."""

    def __init__(self, db: sqlite3.Connection, source: Source) -> None:
        self._db = db
        listed = (_listed(db, table) for table in source.tables)
        self._copied = [selection for selection in listed if selection.columns]
        self._not_copied: list[Line] = []
        known = {table.name for table in source.tables}
        for name in _ordinary_tables(db):
            if name not in known:
                self._add_new(name)

    def lines(self) -> Iterator[Line]:
        yield from self._not_copied
        streams = [_rows(self._db, selection) for selection in self._copied]
        for _, line in heapq.merge(*streams, key=lambda keyed: keyed[0]):
            yield line

    def _add_new(self, name: str) -> None:
        columns = _columns(self._db, name)
        session = session_column(name, columns)
        words = _snake_case(name)
        if _LOGIN_TABLE.search(words) or _TOKEN_STORE.search(words):
            session = None
        try:
            rows, size = _size_left_out(self._db, name, columns, session)
        except sqlite3.DatabaseError as error:  # A damaged table must not cost the transcripts beside it.
            logger.info("The table %s cannot be read: %s", name, error)
            self._not_copied.append({"table": name, "not_copied": {"rows": 0, "bytes": 0}})
            return
        if rows:
            self._not_copied.append({"table": name, "not_copied": {"rows": rows, "bytes": size}})
        if session:
            harmless = [column for column in columns if column == session or not _is_login_column(column)]
            order = (session, *(column for column in ("seq", "id") if column in columns))
            self._copied.append(Selection(name, harmless, order, session))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def _is_login_column(column: str) -> bool:
    return _LOGIN_COLUMN.search(_snake_case(column)) is not None


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    query = "SELECT name FROM pragma_table_xinfo(:table) WHERE hidden != 1"
    return [name for (name,) in db.execute(query, {"table": table})]


def _listed(db: sqlite3.Connection, table: Table) -> Selection:
    """Select all of a listed table, in as much of its order as it still has columns for."""
    columns = _columns(db, table.name)
    return Selection(table.name, columns, tuple(takewhile(columns.__contains__, table.order)))


def _ordinary_tables(db: sqlite3.Connection) -> list[str]:
    """List the tables, less SQLite's own and those of search indexes, which repeat other tables."""
    found = db.execute("SELECT name, rootpage = 0 FROM sqlite_schema WHERE type = 'table' ORDER BY name").fetchall()
    virtual = [name for name, is_virtual in found if is_virtual]
    parts = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat")
    hidden = {*virtual, *(f"{name}_{part}" for name in virtual for part in parts)}
    return [name for name, _ in found if name not in hidden and not name.startswith("sqlite_")]


def _size_left_out(db: sqlite3.Connection, table: str, columns: list[str], session: str | None) -> tuple[int, int]:
    """Count the rows that name no session, and their bytes."""
    sizes = ", ".join(f"total(length(CAST({_quoted(column)} AS BLOB)))" for column in columns)
    where = f"WHERE {_quoted(session)} IS NULL" if session else ""
    rows, *column_bytes = db.execute(f"SELECT count(*), {sizes} FROM {_quoted(table)} {where}").fetchone()
    return rows, int(sum(column_bytes))


def _rows(db: sqlite3.Connection, table: Selection) -> Iterator[tuple[SortKey, Line]]:
    columns = ", ".join(map(_quoted, table.columns))
    where = f"WHERE {_quoted(table.session)} IS NOT NULL" if table.session else ""
    order = ", ".join(map(_quoted, table.order)) or "1"
    for values in db.execute(f"SELECT {columns} FROM {_quoted(table.name)} {where} ORDER BY {order}"):
        row = dict(zip(table.columns, values, strict=True))
        # After the session's other rows, which a parser expects to follow one another.
        if table.session:
            key = [_sortable(row[table.session]), _AFTER_EVERY_VALUE]
        else:
            key = [_sortable(row[name]) for name in table.order]
        yield key, {"table": table.name, "row": row}


def _sortable(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, int) else (1, str(value))
