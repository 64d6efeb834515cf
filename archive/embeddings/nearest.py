"""Messages and sessions by nearness of meaning. Every vector is compared, a block at a time, so none is missed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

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
FUSION_CONSTANT, FUSED_FROM_EACH = 60, 100
_BLOCK = 4096
Mask = Callable[[str], str]


@contextmanager
def _reading(root: Path) -> Iterator[tuple[Connection, int, embedder.Choice]]:
    """The index with the vectors attached, and the chosen model's walk through it."""
    generation, choice = generations.current(root), embedder.chosen(root, load_settings(root))
    with generations.reading(generation) as db:
        walk = None
        if (root / embedder.FILE).exists():
            db.execute(SQL["attach"], (str(root / embedder.FILE),))
            walk = scalar(db, SQL["walk"], (choice.key, generation.name))
        if walk is None:
            raise NotFoundError("Nothing has been embedded with this model yet. Run `threadkeep sync`.")
        yield db, walk, choice


def _blocks(rows: generations.Rows) -> Iterator[tuple[list[Any], Vectors]]:
    """The rows' first column holds a vector."""
    remaining = iter(rows)
    while block := list(islice(remaining, _BLOCK)):
        vectors = np.frombuffer(b"".join(row[0] for row in block), "<f2")
        yield [row[1:] for row in block], vectors.reshape(len(block), -1).astype(np.float32)


def semantic(root: Path, query: str, limit: int, filters: Filters, mask: Mask) -> list[Hit]:
    """A message scores as its nearest passage."""
    query = query.encode("utf-8", "replace").decode().strip()
    with _reading(root) as (db, walk, choice):
        if not query:
            return []
        (wanted,) = load(*choice).embed([query])
        conditions = where(db, "message", filters)
        rows = db.execute(SQL["passages"].format(conditions=conditions.sql), {"walk": walk, **conditions.values})
        best: dict[int, tuple[float, int, int]] = {}
        for places, vectors in _blocks(rows):
            for (message, doc, start), score in zip(places, (vectors @ wanted).round(5).tolist(), strict=True):
                best[message] = max((score, doc, start), best.get(message, (-2, 0, 0)))
        ranked = sorted(best.items(), key=lambda item: (-item[1][0], item[0]))[:limit]
        titles = marks.titles(root)
        return [_hit(db, titles, query, mask, *place) for _, place in ranked]


def _hit(db: Connection, titles: dict[int, str], query: str, mask: Mask, score: float, doc: int, start: int) -> Hit:
    ((message, session, native_id, origin, title, project, author, at, text),) = db.execute(SQL["hit"], (doc,))
    terms = [term for term in parse_query(query).wanted[:20] if len("".join(term.tokens)) > 3]
    passage = embedder.passage_at(text, start)
    if (masked := mask(text)) != text:  # The passage's edges may cut a secret, so it is cut from the masked text.
        passage = embedder.passage_at(masked, max(masked.find(passage[:40]), 0))
    shown, highlights = snippet(passage, terms) if terms else (" ".join(passage.split())[:WIDTH], [])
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
        score=round(score, 5),
    )


def hybrid(root: Path, query: str, limit: int, filters: Filters, mask: Mask) -> list[Hit]:
    """Reciprocal rank fusion of search by words and search by meaning."""
    depth = max(limit, FUSED_FROM_EACH)
    by_words = [Hit(**hit) for hit in find(root, query, depth, 0, None, filters, mask).hits]
    fused: dict[tuple[str, str | None], Hit] = {}
    for ranking in (by_words, semantic(root, query, depth, filters, mask)):
        for rank, hit in enumerate(ranking, 1):
            hit.score = 0
            fused.setdefault((hit.message_id, hit.note_id), hit).score += 1 / (FUSION_CONSTANT + rank)
    return sorted(fused.values(), key=lambda hit: -hit.score)[:limit]


def similar(root: Path, name: str, limit: int, filters: Filters) -> list[SimilarSession]:
    """Its own forks and subagents are left out: they are alike, and already known."""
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
        scores = sorted((-round(float(unit(total) @ wanted), 5), session) for session, total in sums.items())
        return [SimilarSession(**dict(session_info(db, session)), score=-score) for score, session in scores[:limit]]
