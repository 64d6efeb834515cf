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
from itertools import chain, groupby, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from ..parse.unknown import session_column
from ..sources.contract import Row, Source, Table
from ..sources.rows import stands_alone

logger = logging.getLogger(__name__)
SessionId = str | int | float | bytes | None  # As the database has it. None for a row that names no session.
SortKey = list[tuple[int, Any]]
_AFTER_EVERY_VALUE = (2, "")
_MOST_PARAMETERS = 900
_NEWEST_SESSIONS = 4  # For each table.
_LOGIN_WORDS = r"o?auth\w*?|cred(?:ential)?s?|secrets?|passw(?:or)?ds?|cookies?|jwt|bearer"
_LOGIN_TABLE = re.compile(rf"(?:^|_)(?:{_LOGIN_WORDS}|accounts?|logins?|shares?|settings?|config|env)(?:$|_)")
_LOGIN_COLUMN = re.compile(
    rf"(?:^|_)(?:{_LOGIN_WORDS}|headers|env)(?:$|_)"
    r"|(?:^|_)token(?:$|_(?:hash|value))|(?:api|private|access|signing|encryption)_?key|(?:access|refresh)_?token"
)
_TOKEN_STORE = re.compile(r"(?:^|_)(?:tokens|keys)$")


class Selection(NamedTuple):
    """What is copied of one table."""

    table: Table
    columns: list[str]
    order: tuple[str, ...]  # As much of the table's order as it still has columns for.
    has_rowid: bool
    is_listed: bool = True

    def sql_of(self, column: str) -> str:
        subquery = dict(self.table.added).get(column)
        return f"({subquery}) AS {_quoted(column)}" if subquery else _quoted(column)

    @property
    def session(self) -> str | None:
        """The SQL for a row's session."""
        if not self.order:
            return None
        column = _quoted(self.order[0])
        if self.table.key_prefix is None:
            return column
        rest = f"substr({column}, {len(self.table.key_prefix) + 1})"
        return f"substr({rest}, 1, instr({rest} || ':', ':') - 1)"

    @property
    def condition(self) -> str:
        """The SQL for whether a row is copied."""
        prefix = self.table.key_prefix
        if prefix is not None:
            column = _quoted(self.order[0])
            after = prefix[:-1] + chr(ord(prefix[-1]) + 1)
            return f"{column} >= {_literal(prefix)} AND {column} < {_literal(after)}"
        return "1" if self.is_listed else f"{self.session} IS NOT NULL"


class _ReadRow(NamedTuple):
    key: SortKey
    session: SessionId
    table: Table
    row: Row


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
    return bool(needed) and all({*table.needs, *table.order} <= {*_columns(db, table.name)} for table in needed)


class Tables:
    """The tables of one snapshot. Each reading gives the same."""

    def __init__(self, db: sqlite3.Connection, source: Source) -> None:
        self._db = db
        self.source = source
        self._copied = [selection for table in source.tables if (selection := _listed(db, table))]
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
            for session, last_rowid, *marks in self._db.execute(_stamp_query(selection)):
                stamps[session].append((selection.table.name, last_rowid, marks))
                last_rowids[session] = last_rowid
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
            rows, size = _size_left_out(self._db, name, _columns(self._db, name), self._others[name])
        except sqlite3.DatabaseError as error:  # A damaged table must not cost the transcripts beside it.
            logger.info("The table %s cannot be read: %s", name, error)
            return {"rows": 0, "bytes": 0}
        return {"rows": rows, "bytes": size} if rows else None

    def _merged(self, selections: list[Selection], sessions: Collection[SessionId] | None) -> Iterator[CopiedRow]:
        streams = [_rows(self._db, selection, sessions) for selection in selections]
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
        columns = _columns(self._db, name)
        session = session_column(name, columns)
        words = _snake_case(name)
        may_hold_logins = self.source.listed_tables_only or _LOGIN_TABLE.search(words) or _TOKEN_STORE.search(words)
        if session is None or may_hold_logins or not _is_readable(self._db, name):
            self._others[name] = None
            return
        self._others[name] = session
        harmless = [column for column in columns if column == session or not _is_login_column(column)]
        order = (session, *(column for column in ("seq", "id") if column in columns))
        table = Table(name, order, bearing=stands_alone)
        self._copied.append(Selection(table, harmless, order, _has_rowid(self._db, name), is_listed=False))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def _is_login_column(column: str) -> bool:
    return _LOGIN_COLUMN.search(_snake_case(column)) is not None


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    query = "SELECT name FROM pragma_table_xinfo(:table) WHERE hidden != 1"
    return [name for (name,) in db.execute(query, {"table": table})]


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _has_rowid(db: sqlite3.Connection, table: str) -> bool:
    return _can_select(db, "_rowid_", table)


def _can_select(db: sqlite3.Connection, expression: str, table: str) -> bool:
    try:
        db.execute(f"SELECT {expression} FROM {_quoted(table)} LIMIT 0")
    except sqlite3.OperationalError:
        return False
    return True


def _is_readable(db: sqlite3.Connection, table: str) -> bool:
    try:
        db.execute(f"SELECT count(*) FROM {_quoted(table)} NOT INDEXED").fetchall()
    except sqlite3.DatabaseError:
        return False
    return True


def _listed(db: sqlite3.Connection, table: Table) -> Selection | None:
    columns = _columns(db, table.name)
    columns += [name for name, subquery in table.added if _can_select(db, f"({subquery})", table.name)]
    order = tuple(takewhile(columns.__contains__, table.order))
    # Without its keys, the chats in a table cannot be told from the rest.
    if not columns or (table.key_prefix and not order):
        return None
    return Selection(table, columns, order, _has_rowid(db, table.name))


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


def _stamp_query(selection: Selection) -> str:
    rowid = "_rowid_" if selection.has_rowid else "0"
    marks = [f"max({rowid})", f"total({rowid})", "count(*)"]
    for column in selection.table.updated:
        if column in selection.columns:
            marks.append(f"group_concat({_quoted(column)})")
    table = _quoted(selection.table.name)
    return f"SELECT {selection.session}, {', '.join(marks)} FROM {table} WHERE {selection.condition} GROUP BY 1"


def _rows(db: sqlite3.Connection, selection: Selection, sessions: Collection[SessionId] | None) -> Iterator[_ReadRow]:
    table = selection.table
    condition = selection.condition
    wanted: list[SessionId] = []
    if sessions is not None and len(sessions) <= _MOST_PARAMETERS:
        wanted = list(sessions)
        condition += f" AND {selection.session or 'NULL'} IN ({', '.join('?' * len(wanted))})"
    order = [*map(_quoted, selection.order)]
    if selection.has_rowid and selection.order != table.order:
        order.append("_rowid_")
    query = f"""
        SELECT {", ".join(map(selection.sql_of, selection.columns))}, {selection.session or "NULL"}
        FROM {_quoted(table.name)} WHERE {condition} ORDER BY {", ".join(order) or "1"}
    """
    for *values, session in db.execute(query, wanted):
        if sessions is not None and session not in sessions:
            continue
        row = dict(zip(selection.columns, values, strict=True))
        # An unknown table's rows come after the session's others, which a parser expects to follow one another.
        if not selection.is_listed:
            key = [_sortable(session), _AFTER_EVERY_VALUE]
        elif table.key_prefix:
            key = [_sortable(session)]
        else:
            key = [_sortable(row[name]) for name in selection.order]
        yield _ReadRow(key, session, table, row)


def _sortable(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, int) else (1, str(value))
