"""Ranked search. It returns plain values and imports little, because a command-line search is mostly start-up."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import times
from ..annotations import marks
from ..ids import public
from ..normalizer import searchable
from ..store import generations
from ..store.generations import Connection
from ..store.statements import statements
from ..transcripts.filters import Filters, check_window
from . import forgiving
from .documents import Documents
from .exact import Match, matches
from .fields import FIELDS, Field
from .postings import Postings
from .query import Term, parse_query
from .snippets import Snippets

SQL = statements(__file__)


class Found(NamedTuple):
    hits: list[dict[str, Any]]  # Each has the fields of results.Hit.
    unindexed: int
    corrections: dict[str, str]  # For each word that was taken as misspelt, the word that was searched for.
    by_chance: set[str]  # The sessions whose hits only happen to hold the words, far apart.


def find(
    root: Path,
    text: str,
    limit: int,
    offset: int,
    field: Field | None,
    filters: Filters,
    mask: Callable[[str], str] = str,
    *,
    exact: bool = False,
) -> Found:
    """Search an archive that `with_index` has checked. `mask` sees each text whole, before a snippet is cut from it."""
    check_window(limit, offset)
    query = parse_query(text)
    terms = query.wanted
    corrections = {}
    by_chance: set[int] = set()
    own = forgiving.own_words(root)
    generation = generations.pointed_at(root, "current") or generations.current(root)
    with generations.reading(generation, search=True) as db:
        db.execute(SQL["small_caches"])
        if exact:
            found = matches(db, own.notes, query, offset + limit, field, filters)
        else:
            found, concepts, by_chance = forgiving.rank(db, own, query, offset + limit, field, filters)
            terms = [term for concept in concepts for term in concept.every_term]
            corrections = {concept.typed: mask(concept.correction) for concept in concepts if concept.correction}
            if query.pasted:
                terms.insert(0, query.pasted)
        hits = list(_hits(db, own, found[offset:], terms, field, mask))
        if mask is not str:
            corrections = _without_secrets(corrections, hits)
        hits = [hit | {"corrections": corrections} for hit in hits]
        return Found(hits, Postings(db, None).unindexed(), corrections, set(map(public, by_chance)))


def _without_secrets(corrections: dict[str, str], hits: list[dict[str, Any]]) -> dict[str, str]:
    """Name only the words that the masked snippets show. A password may be known for one only where it stands."""
    shown = searchable(" ".join(hit["snippet"] for hit in hits)).lower() if corrections else ""
    return {typed: meant if meant in shown else "another spelling" for typed, meant in corrections.items()}


def places(root: Path, text: str, limit: int, field: Field | None, filters: Filters) -> list[tuple[int, int | None]]:
    """Return the session and message of each exact hit, without the cost of its snippet."""
    with generations.reading(generations.current(root), search=True) as db:
        found = matches(db, marks.notes(root), parse_query(text), limit, field, filters)
    return [(match.session, match.message) for match in found]


def _hits(
    db: Connection,
    own: forgiving.OwnWords,
    found: list[Match],
    terms: list[Term],
    field: Field | None,
    mask: Callable[[str], str],
) -> Iterator[dict[str, Any]]:
    if not found:
        return
    snippets = Snippets(terms)
    docs = [match.source for match in found if match.author not in ("note", "title")]
    of_messages = {doc: snippets.cut(mask(body)) for doc, body in _texts(db, docs, field)}
    outcomes = dict(db.execute(SQL["outcomes"], {"docs": json.dumps(docs)}).fetchall())
    for match in found:
        ((native_id, origin, title, project),) = db.execute(SQL["session"], {"session": match.session})
        title = own.titles.get(match.session, title)
        if match.author == "note":
            shown, highlights = snippets.cut(mask(own.notes[match.source].text))
        elif match.author == "title":
            tags = [f"#{tag}" for tag in own.tags.get(match.session, ())]
            shown, highlights = snippets.cut(mask(" ".join([title or "", *tags])))
        else:
            shown, highlights = of_messages[match.source]
        yield {
            "session_id": public(match.session),
            "native_id": native_id,
            "origin": origin,
            "message_id": "" if match.message is None else public(match.message),
            "snippet": shown,
            "highlights": highlights,
            "title": title,
            "project": project,
            "author": match.author,
            "occurred_at": times.to_datetime(match.at),
            "score": round(match.score, 6),
            "note_id": public(match.source) if match.author == "note" else None,
            "match": "exact" if match.is_exact else "near",
            "outcome": outcomes.get(match.source),
        }


def _texts(db: Connection, docs: list[int], field: Field | None) -> Iterator[tuple[int, str]]:
    """Yield the text of each doc, in the order of their pages, so that each is unpacked once."""
    documents = Documents(db)
    for doc, page, slot, prose, is_spill in db.execute(SQL["bodies"], {"docs": json.dumps(docs)}).fetchall():
        texts = documents.texts(page, slot, prose, is_spill)
        text = texts[FIELDS.index(field)] if field else b"\n".join(filter(None, texts))
        yield doc, text.decode()
