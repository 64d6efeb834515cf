"""Choosing the hits for a context pack. export/context.py cuts them to its budget."""

from collections.abc import Callable
from pathlib import Path

from ...schemas.export import ContextPack
from ...schemas.results import Hit
from ..config import load_settings
from ..export import context
from ..export.masker import Masker
from ..transcripts.filters import Filters
from .index_access import open_index
from .retrieval import masked_search, unembedded

_LEADING_HITS = 5


def context_pack(
    root: Path,
    current_masker: Callable[[], Masker],
    topic: str,
    budget_tokens: int,
    filters: Filters,
) -> ContextPack:
    """Gather cited excerpts on a topic, within a budget."""
    context.check(topic, budget_tokens)
    hits = _ranked_hits(root, current_masker, topic, filters)
    masker = current_masker()  # A pass may have stored more secrets during the searches.
    with open_index(root) as index:
        return context.build(index, topic, budget_tokens, hits, masker.text)


def _ranked_hits(
    root: Path,
    current_masker: Callable[[], Masker],
    topic: str,
    filters: Filters,
) -> list[Hit]:
    """List what was said on the whole topic, then what tools printed, then what touches on it."""
    enough = context.MOST_HITS + 1

    def in_any_text(query: str, limit: int) -> list[Hit]:
        return masked_search(root, current_masker(), query, filters, limit=limit)

    def in_conversation(query: str) -> list[Hit]:
        found = masked_search(root, current_masker(), query, filters, limit=enough, field="prose")
        return [hit for hit in found if hit.author != "injected"]

    hits = in_conversation(topic) + in_any_text(topic, _LEADING_HITS)
    if load_settings(root).embedding_model and not unembedded(root):
        hits += masked_search(
            root,
            current_masker(),
            topic,
            filters,
            limit=_LEADING_HITS,
            by="meaning",
        )
    hits += in_any_text(topic, enough)
    if len(hits) < enough:
        any_word = context.any_word(topic)
        hits += in_conversation(any_word) + in_any_text(any_word, enough)
    return hits
