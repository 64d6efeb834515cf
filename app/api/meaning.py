"""Search by meaning."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

from threadkeep.api.base import Base
from threadkeep.archive.home import load_settings
from threadkeep.archive.reading.filters import Filters, check_window
from threadkeep.archive.search.query import check_length
from threadkeep.archive.store import derived

if TYPE_CHECKING:
    from threadkeep.schemas.results import Hit
    from threadkeep.schemas.sharing import SimilarSession


class Meaning(Base):
    def semantic_search(
        self, query: str, *, hybrid: bool = False, limit: int = 20, offset: int = 0,
        mask: Callable[[str], str] = str, **filters: Unpack[Filters],
    ) -> "list[Hit]":  # fmt: skip
        """Prompts and answers nearest in meaning. `hybrid` fuses them with the hits of `search`."""
        self._require_model()
        from threadkeep.archive.meaning import nearest

        check_window(limit, offset)
        check_length(query)
        rank = nearest.hybrid if hybrid else nearest.semantic
        return rank(self.root, query, offset + limit, filters, mask)[offset:]

    def similar(self, to: str, *, limit: int = 10, **filters: Unpack[Filters]) -> "list[SimilarSession]":
        """The sessions nearest in meaning to this one, other than its own forks and subagents."""
        self._require_model()
        from threadkeep.archive.meaning import nearest

        check_window(limit, 0)
        return nearest.similar(self.root, to, limit, filters)

    def unembedded(self) -> int:
        """How many messages search by meaning does not cover yet. 0 when no model is set."""
        from threadkeep.archive.meaning import embedding

        return embedding.owed(self.root, derived.current(self.root), load_settings(self.root))

    def _require_model(self) -> None:
        """Says what is missing before an import can fail."""
        from threadkeep.archive.meaning import embedding

        embedding.chosen(self.root, load_settings(self.root))
