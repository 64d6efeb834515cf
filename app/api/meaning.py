"""Search by meaning."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

from ...archive.config import load_settings
from ...archive.search.query import check_length
from ...archive.store import generations
from ...archive.transcripts.filters import Filters, check_window
from .base import Base

if TYPE_CHECKING:
    from ...schemas.export import SimilarSession
    from ...schemas.results import Hit


class Meaning(Base):
    def semantic_search(
        self,
        query: str,
        *,
        hybrid: bool = False,
        limit: int = 20,
        offset: int = 0,
        mask: Callable[[str], str] = str,
        **filters: Unpack[Filters],
    ) -> "list[Hit]":
        """Prompts and answers nearest in meaning. `hybrid` fuses them with the hits of `search`."""
        self._require_model()
        from ...archive.embeddings import nearest

        check_window(limit, offset)
        check_length(query)
        rank = nearest.hybrid if hybrid else nearest.semantic
        return rank(self._indexed_root, query, offset + limit, filters, mask)[offset:]

    def similar(self, to: str, *, limit: int = 10, **filters: Unpack[Filters]) -> "list[SimilarSession]":
        """The sessions nearest in meaning to this one, other than its own forks and subagents."""
        self._require_model()
        from ...archive.embeddings import nearest

        check_window(limit, 0)
        return nearest.similar(self._indexed_root, to, limit, filters)

    def unembedded(self) -> int:
        """How many messages search by meaning does not cover yet. 0 when no model is set."""
        from ...archive.embeddings import embedder

        return embedder.pending(self.root, generations.current(self._indexed_root), load_settings(self.root))

    def _require_model(self) -> None:
        """Says what is missing before an import can fail."""
        from ...archive.embeddings import embedder

        embedder.chosen(self.root, load_settings(self.root))
