"""The queries that read one table of a tool's database."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from ..sources.contract import Row, Table

SessionId = str | int | float | bytes | None  # As the database has it. None for a row that names no session.
SortKey = list[tuple[int, Any]]
_AFTER_EVERY_VALUE = (2, "")
_MOST_SESSIONS_NAMED = 200  # In one query. For more, the whole table is read.


class Selection(NamedTuple):
    """What is copied of one table."""

    table: Table
    columns: list[str]
    order: tuple[str, ...]  # As much of the table's order as it still has columns for.
    has_rowid: bool
    is_listed: bool = True

    def sql_of(self, column: str) -> str:
        subquery = dict(self.table.added).get(column)
        return f"({subquery}) AS {quoted(column)}" if subquery else quoted(column)

    @property
    def session(self) -> str | None:
        """The SQL for a row's session."""
        if not self.order:
            return None
        column = quoted(self.order[0])
        if self.table.key_prefix is None:
            return column
        rest = f"substr({column}, {len(self.table.key_prefix) + 1})"
        return f"substr({rest}, 1, instr({rest} || ':', ':') - 1)"

    @property
    def condition(self) -> str:
        """The SQL for whether a row is copied."""
        prefix = self.table.key_prefix
        if prefix is not None:
            column = quoted(self.order[0])
            return f"{column} >= {_literal(prefix)} AND {column} < {_literal(_after(prefix))}"
        return "1" if self.is_listed else f"{self.session} IS NOT NULL"


class ReadRow(NamedTuple):
    key: SortKey
    session: SessionId
    table: Table
    row: Row


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    query = "SELECT name FROM pragma_table_xinfo(:table) WHERE hidden != 1"
    return [name for (name,) in db.execute(query, {"table": table})]


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def has_rowid(db: sqlite3.Connection, table: str) -> bool:
    return _can_select(db, "_rowid_", table)


def _can_select(db: sqlite3.Connection, expression: str, table: str) -> bool:
    try:
        db.execute(f"SELECT {expression} FROM {quoted(table)} LIMIT 0")
    except sqlite3.OperationalError:
        return False
    return True


def is_readable(db: sqlite3.Connection, table: str) -> bool:
    try:
        db.execute(f"SELECT count(*) FROM {quoted(table)} NOT INDEXED").fetchall()
    except sqlite3.DatabaseError:
        return False
    return True


def select_listed(db: sqlite3.Connection, table: Table) -> Selection | None:
    columns = columns_of(db, table.name)
    columns += [name for name, subquery in table.added if _can_select(db, f"({subquery})", table.name)]
    order = tuple(takewhile(columns.__contains__, table.order))
    # Without its keys, the chats in a table cannot be told from the rest.
    if not columns or (table.key_prefix and not order):
        return None
    return Selection(table, columns, order, has_rowid(db, table.name))


def stamps_in(db: sqlite3.Connection, selection: Selection) -> Iterable[tuple[Any, ...]]:
    """Yield a row for each session: its id, its last rowid, and other figures that change when its rows do."""
    rowid = "_rowid_" if selection.has_rowid else "0"
    marks = [f"max({rowid})", f"total({rowid})", "count(*)"]
    for column in selection.table.updated:
        if column in selection.columns:
            marks.append(f"group_concat({quoted(column)})")
    query = f"SELECT {selection.session}, {', '.join(marks)} FROM {quoted(selection.table.name)}"
    if selection.table.key_prefix is None:
        return db.execute(f"{query} WHERE {selection.condition} GROUP BY 1")
    return _stamps_by_key(db, selection, ", ".join(marks))


def _stamps_by_key(db: sqlite3.Connection, selection: Selection, marks: str) -> Iterator[tuple[Any, ...]]:
    """Go from one session's keys to the next, which is several times faster than grouping them."""
    prefix = selection.table.key_prefix or ""
    column = quoted(selection.order[0])
    between = f"FROM {quoted(selection.table.name)} WHERE {column} >= :start AND {column} < :end"
    left = {"start": prefix, "end": _after(prefix)}
    while found := db.execute(f"SELECT {column} {between} ORDER BY 1 LIMIT 1", left).fetchone():
        (key,) = found
        session, colon, _ = key.removeprefix(prefix).partition(":")
        end = _after(f"{prefix}{session}:") if colon else f"{key}\x01"
        if end <= left["start"]:  # A key that is not UTF-8. The complete comparison finds the rest.
            return
        yield session, *db.execute(f"SELECT {marks} {between}", {"start": key, "end": end}).fetchone()
        left["start"] = end


def _after(prefix: str) -> str:
    """Return the first text after all those that start so."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)


def _condition_for(selection: Selection, sessions: Collection[SessionId] | None) -> tuple[str, list[SessionId]]:
    """Return SQL that an index can answer, and its parameters. It may let other sessions' rows pass too."""
    if sessions is None or len(sessions) > _MOST_SESSIONS_NAMED:
        return selection.condition, []
    prefix = selection.table.key_prefix
    if prefix is None:
        places = ", ".join("?" * len(sessions))
        return f"{selection.condition} AND {selection.session or 'NULL'} IN ({places})", list(sessions)
    column = quoted(selection.order[0])
    ranges = [f"({column} >= ? AND {column} < ?)" for _ in sessions]
    bounds: list[SessionId] = []
    for session in map(str, sessions):
        bounds += [f"{prefix}{session}", _after(f"{prefix}{session}:")]
    return " OR ".join(ranges) or "0", bounds


def read_rows(
    db: sqlite3.Connection, selection: Selection, sessions: Collection[SessionId] | None
) -> Iterator[ReadRow]:
    table = selection.table
    condition, wanted = _condition_for(selection, sessions)
    order = [*map(quoted, selection.order)]
    if selection.has_rowid and selection.order != table.order:
        order.append("_rowid_")
    query = f"""
        SELECT {", ".join(map(selection.sql_of, selection.columns))}, {selection.session or "NULL"}
        FROM {quoted(table.name)} WHERE {condition} ORDER BY {", ".join(order) or "1"}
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
        yield ReadRow(key, session, table, row)


def _sortable(value: Any) -> tuple[int, Any]:
    return (0, value) if isinstance(value, int) else (1, str(value))
