"""Searches that combine several parts of the library: words, meaning and masking."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...schemas.results import Hit
from ..config import load_settings
from ..embeddings import embedder
from ..errors import UsageError
from ..search.fields import Field
from ..search.query import check_length
from ..search.ranker import find
from ..transcripts.filters import Filters, check_window
from .index_access import current_generation
from .upgrade import with_index

if TYPE_CHECKING:
    from ...schemas.export import SimilarSession
    from ..export.masker import Masker

SearchMode = Literal["words", "meaning", "both"]


def semantic_search(
    root: Path,
    query: str,
    hybrid: bool,
    limit: int,
    offset: int,
    mask: Callable[[str], str],
    filters: Filters,
) -> list[Hit]:
    """Find the prompts and answers nearest in meaning. `hybrid` fuses them with the hits by words."""
    _require_model(root)
    from ..embeddings import nearest

    check_window(limit, offset)
    check_length(query)
    rank = nearest.hybrid if hybrid else nearest.semantic
    return rank(with_index(root), query, offset + limit, filters, mask)[offset:]


def similar_sessions(
    root: Path,
    session: str,
    limit: int,
    filters: Filters,
) -> "list[SimilarSession]":
    _require_model(root)
    from ..embeddings import nearest

    check_window(limit, 0)
    return nearest.similar(with_index(root), session, limit, filters)


def unembedded(root: Path) -> int:
    """Count the messages that have no embedding yet."""
    return embedder.pending(root, current_generation(root), load_settings(root))


def masked_search(
    root: Path,
    masker: "Masker",
    query: str,
    filters: Filters,
    *,
    limit: int,
    offset: int = 0,
    by: SearchMode = "words",
    field: Field | None = None,
    exact: bool = False,
    by_chance: bool = True,
) -> list[Hit]:
    """Search, masking each text before its snippet is cut, so that no part of a secret shows.

    Without `by_chance`, a session that only has the words far apart in some long text is left out.
    """
    if by == "words":
        found = find(with_index(root), query, limit, offset, field, filters, masker.text, exact=exact)
        unwanted = set() if by_chance else found.by_chance
        hits = [Hit(**hit) for hit in found.hits if hit["note_id"] or hit["session_id"] not in unwanted]
    elif field:
        raise UsageError("Only a search by words can keep to one field.")
    else:
        hits = semantic_search(root, query, by == "both", limit, offset, masker.text, filters)
    # Masking a snippet a second time could move the text under its highlights.
    return [masker.value(hit).model_copy(update={"snippet": hit.snippet}) for hit in hits]


def _require_model(root: Path) -> None:
    """Say which setting or package is missing, before importing the optional packages can fail."""
    embedder.chosen(root, load_settings(root))
