"""Ranked search. It returns plain values and imports little, because a command-line search is mostly start-up."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from threadkeep.archive import times
from threadkeep.archive.annotations import marks
from threadkeep.archive.errors import UsageError
from threadkeep.archive.ids import public
from threadkeep.archive.reading.filters import Filters, where
from threadkeep.archive.search import indexing
from threadkeep.archive.search.documents import fields_of
from threadkeep.archive.search.query import parse_query
from threadkeep.archive.search.snippets import snippet
from threadkeep.archive.store import derived
from threadkeep.archive.store.pages import Bodies
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
Field = Literal["prose", "thinking", "tool"]
FIELDS: tuple[Field, ...] = ("prose", "thinking", "tool")
MOST_TERMS = 200


class Found(NamedTuple):
    hits: list[dict[str, Any]]  # Each has the fields of results.Hit.
    unindexed: int


def find(root: Path, text: str, limit: int, offset: int, field: Field | None, filters: Filters) -> Found:
    query = parse_query(text)
    if query.expression.count('"') > 2 * MOST_TERMS:
        raise UsageError(f"A query can have {MOST_TERMS} words or phrases at most.")
    with derived.reading(derived.current(root), search=True) as db:
        conditions = where(db, "message", filters)
        rows: dict[int, Any] = {}
        match = f"{FIELDS[FIELDS.index(field)]} : ({query.expression})" if field else query.expression
        ranked = SQL["ranked_where"].format(conditions=conditions.sql) if conditions.sql else SQL["ranked"]
        wanted = fetched = offset + limit
        # Several copies of one message are one hit, so more rows may be needed than hits.
        while query.expression:
            found = db.execute(
                SQL["hits"].format(ranked=ranked), {"match": match, "limit": fetched, **conditions.values}
            )
            ranks = found.fetchall()
            rows = {}
            for row in ranks:
                if row[1] is not None:
                    rows.setdefault(row[0], row)
            if len(rows) >= wanted or len(ranks) < fetched:
                break
            fetched *= 4
        bodies, hits, titles = Bodies(db), [], marks.titles(root)
        for row in list(rows.values())[offset:wanted]:
            message, session, native_id, origin, title, project, author, at, score, page, slot, prose = row
            fields = fields_of(bodies.blocks(page, slot, prose), author is None)
            shown, highlights = snippet(fields[FIELDS.index(field)] if field else "\n".join(fields), query.wanted)
            hits.append({
                "session_id": public(session), "native_id": native_id, "origin": origin, "message_id": public(message),
                "snippet": shown, "highlights": highlights, "title": titles.get(session, title), "project": project,
                "author": author or "tool", "occurred_at": times.to_datetime(at), "score": round(-score, 6),
            })  # fmt: skip
        return Found(hits, indexing.owed(db))
