"""Messages and sessions by nearness of meaning. Every vector is compared, a block at a time, so none is missed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...schemas.export import SimilarSession
from ...schemas.results import Hit
from ..annotations import marks
from ..config import load_settings
from ..errors import NotFoundError, UsageError
from ..ids import public
from ..search.query import parse_query
from ..search.ranker import find
from ..search.snippets import WIDTH, snippet
from ..store import generations
from ..store.generations import Connection, scalar
from ..store.lookup import find_session
from ..store.statements import statements
from ..times import to_datetime
from ..transcripts.filters import Filters, where
from ..transcripts.sessions import session_info
from . import embedder
from .models import Vectors, load, unit

SQL = statements(__file__)
FUSION_CONSTANT = 60
FUSED_FROM_EACH = 100
_VECTORS_AT_ONCE = 4096
_MOST_HIGHLIGHTED_TERMS = 20
Mask = Callable[[str], str]


class _Passage(NamedTuple):
    score: float
    doc: int
    start: int


@contextmanager
def _reading(root: Path) -> Iterator[tuple[Connection, int, embedder.Choice]]:
    """Open the index with the vectors attached. Also gives the chosen model, and the id of its walk."""
    generation = generations.current(root)
    choice = embedder.chosen(root, load_settings(root))
    with generations.reading(generation) as db:
        walk = None
        if (root / embedder.FILE).exists():
            db.execute(SQL["attach"], {"path": str(root / embedder.FILE)})
            walk = scalar(db, SQL["walk"], {"model": choice.key, "generation": generation.name})
        if walk is None:
            raise NotFoundError("Nothing has been embedded with this model yet. Run `threadkeep sync`.")
        yield db, walk, choice


def _blocks(rows: generations.Rows) -> Iterator[tuple[list[Any], Vectors]]:
    """Read rows that start with a vector. Gives their other columns and their vectors, a block at a time."""
    remaining = iter(rows)
    while block := list(islice(remaining, _VECTORS_AT_ONCE)):
        stored = np.frombuffer(b"".join(vector for vector, *_ in block), "<f2")
        yield [others for _, *others in block], stored.reshape(len(block), -1).astype(np.float32)


def semantic(root: Path, query: str, limit: int, filters: Filters, mask: Mask) -> list[Hit]:
    """Rank messages by the cosine between the query and their nearest passage."""
    query = query.encode("utf-8", "replace").decode().strip()
    with _reading(root) as (db, walk, choice):
        if not query:
            return []
        (wanted,) = load(choice.key, choice.weights).embed([query])
        conditions = where(db, "message", filters)
        rows = db.execute(SQL["passages"].format(conditions=conditions.sql), {"walk": walk, **conditions.values})
        best: dict[int, _Passage] = {}
        for places, vectors in _blocks(rows):
            scores = (vectors @ wanted).round(5).tolist()
            for (message, doc, start), score in zip(places, scores, strict=True):
                if message not in best or (score, doc, start) > best[message]:
                    best[message] = _Passage(score, doc, start)
        ranked = sorted(best, key=lambda message: (-best[message].score, message))
        titles = marks.titles(root)
        return [_hit(db, titles, query, mask, best[message]) for message in ranked[:limit]]


def _snippet(text: str, start: int, query: str, mask: Mask) -> tuple[str, list[tuple[int, int]]]:
    passage = embedder.passage_at(text, start)
    masked = mask(text)
    if masked != text:  # The passage's edges may cut a secret, so it is cut from the masked text.
        passage = embedder.passage_at(masked, max(masked.find(passage[:40]), 0))
    terms = parse_query(query).wanted[:_MOST_HIGHLIGHTED_TERMS]
    long_terms = [term for term in terms if len("".join(term.tokens)) > 3]
    if long_terms:
        return snippet(passage, long_terms)
    return " ".join(passage.split())[:WIDTH], []


def _hit(db: Connection, titles: dict[int, str], query: str, mask: Mask, passage: _Passage) -> Hit:
    (row,) = db.execute(SQL["hit"], {"doc": passage.doc})
    message, session, native_id, origin, title, project, author, at, text = row
    shown, highlights = _snippet(text, passage.start, query, mask)
    return Hit(
        session_id=public(session),
        native_id=native_id,
        origin=origin,
        message_id=public(message),
        snippet=shown,
        highlights=highlights,
        title=titles.get(session, title),
        project=project,
        author=author,
        occurred_at=to_datetime(at),
        score=round(passage.score, 5),
    )


def hybrid(root: Path, query: str, limit: int, filters: Filters, mask: Mask) -> list[Hit]:
    """Fuse the hits by words with the hits by meaning, by their reciprocal ranks."""
    depth = max(limit, FUSED_FROM_EACH)
    by_words = [Hit(**hit) for hit in find(root, query, depth, 0, None, filters, mask).hits]
    fused: dict[tuple[str, str | None], Hit] = {}
    for ranking in (by_words, semantic(root, query, depth, filters, mask)):
        for rank, hit in enumerate(ranking, 1):
            key = (hit.message_id, hit.note_id)
            if key not in fused:
                hit.score = 0
                fused[key] = hit
            fused[key].score += 1 / (FUSION_CONSTANT + rank)
    return sorted(fused.values(), key=lambda hit: -hit.score)[:limit]


def similar(root: Path, name: str, limit: int, filters: Filters) -> list[SimilarSession]:
    """List the sessions nearest to one in meaning, without its own forks and subagents."""
    with _reading(root) as (db, walk, _):
        values = {"walk": walk, "like": find_session(db, name)}
        own = [vectors.sum(0) for _, vectors in _blocks(db.execute(SQL["of_session"], values))]
        if not own:
            raise UsageError("This session has no embedded prompts or answers to compare.")
        conditions = where(db, "session", filters)
        rows = db.execute(SQL["of_others"].format(conditions=conditions.sql), values | conditions.values)
        sums: dict[int, Vectors] = {}
        for sessions, vectors in _blocks(rows):
            for (session,), vector in zip(sessions, vectors, strict=True):
                sums[session] = vector + sums.get(session, 0)
        wanted = unit(np.sum(own, 0))
        scores = {session: round(float(unit(total) @ wanted), 5) for session, total in sums.items()}
        ranked = sorted(scores, key=lambda session: (-scores[session], session))[:limit]
        return [SimilarSession(**dict(session_info(db, session)), score=scores[session]) for session in ranked]
