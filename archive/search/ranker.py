"""Ranked search. It returns plain values and imports little, because a command-line search is mostly start-up."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import apsw

from .. import times
from ..annotations import marks
from ..errors import UsageError
from ..ids import public
from ..store import generations
from ..store.generations import Connection
from ..store.pages import Bodies
from ..store.statements import ddl, statements
from ..transcripts.filters import Filters, Where, check_window, where
from . import indexer
from .documents import fields_of
from .normalizer import searchable
from .query import Query, parse_query
from .snippets import snippet

SQL = statements(__file__)
Field = Literal["prose", "thinking", "tool"]
FIELDS: tuple[Field, ...] = ("prose", "thinking", "tool")
SPARE_ROWS = 100  # Fetched past the last hit wanted, for its ties and for further copies of a message.


class Found(NamedTuple):
    hits: list[dict[str, Any]]  # Each has the fields of results.Hit.
    unindexed: int


class Match(NamedTuple):
    message: int | None
    session: int
    native_id: str
    origin: str
    title: str | None
    project: str | None
    author: str
    at: int | None
    score: float
    source: int  # The copy's doc, or the note's id.


def find(
    root: Path,
    text: str,
    limit: int,
    offset: int,
    field: Field | None,
    filters: Filters,
    mask: Callable[[str], str] = str,
) -> Found:
    """`mask` sees each text whole, before a snippet is cut from it."""
    check_window(limit, offset)
    query, notes, titles = parse_query(text), marks.notes(root), marks.titles(root)
    with generations.reading(generations.current(root), search=True) as db:
        found = matches(db, notes, query, offset + limit, field, filters)[offset:]
        texts = _texts(db, [match.source for match in found if match.author != "note"], field)
        snippets = {doc: snippet(mask(body), query.wanted) for doc, body in texts}
        hits = []
        for match in found:
            note = notes[match.source] if match.author == "note" else None
            shown, highlights = snippet(mask(note.text), query.wanted) if note else snippets[match.source]
            hits.append(
                {
                    "session_id": public(match.session),
                    "native_id": match.native_id,
                    "origin": match.origin,
                    "message_id": "" if match.message is None else public(match.message),
                    "snippet": shown,
                    "highlights": highlights,
                    "title": titles.get(match.session, match.title),
                    "project": match.project,
                    "author": match.author,
                    "occurred_at": times.to_datetime(match.at),
                    "score": round(-match.score, 6),
                    "note_id": note and public(match.source),
                }
            )
        return Found(hits, indexer.pending(db))


def places(root: Path, text: str, limit: int, field: Field | None, filters: Filters) -> list[tuple[int, int | None]]:
    """The session and message of each hit, without the cost of its snippet."""
    with generations.reading(generations.current(root), search=True) as db:
        found = matches(db, marks.notes(root), parse_query(text), limit, field, filters)
    return [(match.session, match.message) for match in found]


def matches(
    db: Connection, notes: dict[int, marks.NoteRow], query: Query, wanted: int, field: Field | None, filters: Filters
) -> list[Match]:
    """The best `wanted`: notes first, then messages. `db` has search.db attached."""
    if field not in (None, *FIELDS):
        raise UsageError(f"The field is one of {', '.join(FIELDS)}.")
    conditions = where(db, "message", filters)
    if not query.expression:
        return []
    expression = f"{field} : ({query.expression})" if field else query.expression
    found = _notes(db, notes, expression, wanted, conditions) if notes else []
    if len(found) < wanted and filters.get("author") != "note":
        found += _messages(db, expression, wanted - len(found), conditions)
    return found


def _messages(db: Connection, expression: str, wanted: int, conditions: Where) -> list[Match]:
    fetched, settles_ties = wanted + SPARE_ROWS, bool(conditions.sql)
    while True:
        best = SQL["best_where" if settles_ties else "best"].format_map(SQL | {"conditions": conditions.sql})
        values = {"match": expression, "limit": fetched, **conditions.values}
        rows = [Match(*row) for row in db.execute(SQL["matches"].format_map(SQL | {"best": best}), values)]
        # Rows that tie with the last one may have equals that were not fetched.
        certain = rows if settles_ties or len(rows) < fetched else [r for r in rows if r.score < rows[-1].score]
        found: dict[int | None, Match] = {}
        for row in certain:
            if row.session is not None:  # A side file may have come without its session.
                found.setdefault(row.message, row)
        if len(found) >= wanted or len(rows) < fetched:
            return list(found.values())[:wanted]
        fetched, settles_ties = fetched * 4, True


def _notes(
    db: Connection, notes: dict[int, marks.NoteRow], expression: str, wanted: int, conditions: Where
) -> list[Match]:
    """Notes are few, so they are indexed in memory for each search: never stale, and no trace outlives one."""
    import json

    memory = apsw.Connection(":memory:")
    with memory:
        memory.execute(ddl("search"))
        rows = ((note, searchable(notes[note].text)) for note in sorted(notes))
        memory.executemany(SQL["add_note"], rows)
    scores: list[Any] = memory.execute(SQL["best"].format_map(SQL), {"match": expression, "limit": -1}).fetchall()
    memory.close()
    scores.sort(key=lambda row: (row[1], -notes[row[0]].at, row[0]))
    ranked = [(note, notes[note].session, notes[note].message, notes[note].at, score) for note, score in scores]
    values = {"notes": json.dumps(ranked), "limit": wanted, **conditions.values}
    return [Match(*row) for row in db.execute(SQL["notes"].format(conditions=conditions.sql), values)]


def _texts(db: Connection, docs: list[int], field: Field | None) -> Iterator[tuple[int, str]]:
    """In the order of their pages, so that each is unpacked once."""
    bodies = Bodies(db)
    for doc, page, slot, prose, is_spill in db.execute(SQL["bodies"], (str(docs),)):
        fields = fields_of(bodies.blocks(page, slot, prose), is_spill)
        yield doc, fields[FIELDS.index(field)] if field else "\n".join(fields)
