"""The messages and notes that hold a query exactly as it was typed, ranked by BM25."""

import json
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

import apsw

from ..annotations.marks import NoteRow
from ..errors import UsageError
from ..normalizer import searchable
from ..store.generations import Connection
from ..store.statements import ddl, statements
from ..transcripts.filters import Filters, Where, where
from .fields import FIELDS, Field
from .postings import within_field
from .query import Query

SQL = statements(__file__)
SPARE_ROWS = 100  # Fetched past the last hit wanted, for its ties and for further copies of a message.


class Match(NamedTuple):
    message: int | None
    session: int
    author: str  # Or "note", or "title".
    at: int | None
    score: float  # Higher is better.
    source: int  # The copy's doc, or the note's id.
    is_exact: bool = True


def matches(
    db: Connection, notes: dict[int, NoteRow], query: Query, wanted: int, field: Field | None, filters: Filters
) -> list[Match]:
    """Return the best `wanted`: notes first, then messages. `db` has search.db attached."""
    conditions = checked_conditions(db, field, filters)
    if not query.expression:
        return []
    expression = within_field(field, query.expression)
    found = best_notes(db, notes, expression, wanted, conditions)
    if len(found) < wanted and filters.get("author") != "note":
        found += best_messages(db, expression, wanted - len(found), conditions)
    return found


def checked_conditions(db: Connection, field: Field | None, filters: Filters) -> Where:
    if field not in (None, *FIELDS):
        raise UsageError(f"The field is one of {', '.join(FIELDS)}.")
    return where(db, "message", filters)


def best_messages(db: Connection, expression: str, wanted: int, conditions: Where) -> list[Match]:
    fetched = wanted + SPARE_ROWS
    settles_ties = bool(conditions.sql)
    while True:
        best = SQL["best_where" if settles_ties else "best"].format_map(SQL | {"conditions": conditions.sql})
        values = {"match": expression, "limit": fetched, **conditions.values}
        rows = [Match(*row) for row in db.execute(SQL["matches"].format_map(SQL | {"best": best}), values)]
        is_all = len(rows) < fetched
        # Rows that tie with the last one may have equals that were not fetched.
        certain = rows if settles_ties or is_all else [row for row in rows if row.score > rows[-1].score]
        found: dict[int | None, Match] = {}
        for row in certain:
            if row.session is not None:  # A side file may have come without its session.
                found.setdefault(row.message, row)
        if len(found) >= wanted or is_all:
            return list(found.values())[:wanted]
        fetched *= 4
        settles_ties = True


def best_notes(
    db: Connection, notes: dict[int, NoteRow], expression: str, wanted: int, conditions: Where
) -> list[Match]:
    if not notes:
        return []
    with closing(in_memory((note, row.text) for note, row in notes.items())) as memory:
        scores: list[tuple[int, float]] = memory.execute(  # type: ignore[assignment]
            SQL["best"].format_map(SQL), {"match": expression, "limit": -1}
        ).fetchall()
    ranked = sorted((score, -notes[note].at, note) for note, score in scores)
    rows = [(note, notes[note].session, notes[note].message, notes[note].at, score) for score, _, note in ranked]
    values = {"notes": json.dumps(rows), "limit": wanted, **conditions.values}
    return [Match(*row) for row in db.execute(SQL["notes"].format(conditions=conditions.sql), values)]


def in_memory(texts: Iterable[tuple[int, str]]) -> apsw.Connection:
    """Index a few texts for one search. Such an index is never stale, and leaves no trace."""
    memory = apsw.Connection(":memory:")
    with memory:
        memory.execute(ddl("search"))
        memory.executemany(SQL["add_text"], ((key, searchable(text)) for key, text in sorted(texts)))
    return memory
