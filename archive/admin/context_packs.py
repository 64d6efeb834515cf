"""Choosing the hits for a context pack. export/context.py cuts them to its budget."""

import re
from collections.abc import Callable
from pathlib import Path

from ...schemas.export import ContextPack
from ...schemas.results import Hit
from ..config import load_settings
from ..embeddings.embedder import DEFAULT_MODEL
from ..export import context
from ..export.masker import Masker
from ..ids import public
from ..search import forgiving
from ..search.concepts import concepts_of
from ..search.postings import Postings
from ..search.query import parse_query
from ..search.vocabulary import Vocabulary
from ..transcripts.filters import Filters
from .index_access import open_index
from .retrieval import masked_search, unembedded

_MOST_BY_MEANING = 5
_LEAST_COSINE = 0.55  # The default model gave absent subjects up to 0.45. Another model has another scale.

# In "what did we decide about checkout?", the session need not have said "decide".
_ASKING_WORD = re.compile(r"\b(?:decided?|decisions?|discuss(?:ed)?|concluded?|agreed?|happened|end(?:ed)? up)\b", re.I)


def context_pack(
    root: Path,
    current_masker: Callable[[], Masker],
    topic: str,
    budget_tokens: int,
    filters: Filters,
) -> ContextPack:
    """Gather cited excerpts on a topic, within a budget. A topic that was never discussed gets none."""
    context.check(topic, budget_tokens)
    hits = _by_words(root, current_masker(), topic, filters)
    subject = _ASKING_WORD.sub("", topic)
    if not hits and subject != topic and '"' not in topic:
        topic = subject
        hits = _by_words(root, current_masker(), topic, filters)
    hits += _close_in_meaning(root, current_masker(), topic, filters)
    masker = current_masker()  # A pass may have stored more secrets during the search.
    with open_index(root, search=True) as index:
        concepts = concepts_of(parse_query(topic), Vocabulary(index), Postings(index, None))
        return context.build(index, concepts, budget_tokens, hits, masker.text)


def _by_words(root: Path, masker: Masker, topic: str, filters: Filters) -> list[Hit]:
    """Search, without what agents asked of Threadkeep: having asked about a topic is not having discussed it."""
    hits = masked_search(root, masker, topic, filters, limit=context.MOST_HITS + 1, by_chance=False)
    with open_index(root) as index:
        echoes = {public(message) for (message,) in index.execute(forgiving.SQL["echoes"])}
    return [hit for hit in hits if hit.note_id or hit.message_id not in echoes]


def _close_in_meaning(root: Path, masker: Masker, topic: str, filters: Filters) -> list[Hit]:
    if load_settings(root).embedding_model != DEFAULT_MODEL or unembedded(root):
        return []
    nearest = masked_search(root, masker, topic, filters, limit=_MOST_BY_MEANING, by="meaning")
    return [hit for hit in nearest if hit.score >= _LEAST_COSINE]
