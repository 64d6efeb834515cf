"""The messages of one session, each linked to the one before. Those that the tool later drops become a side branch."""

from msgspec import field

from ....schemas import records as r
from .. import common
from ..contract import RowState
from ..shapes import turns


class Chain(RowState):
    session: str = ""
    last: str | None = r.ROOT
    depth: int = 0
    seen: dict[str, int] = field(default_factory=dict)
    calls: dict[str, str] = field(default_factory=dict)  # For `turns.pair_calls`.

    def begin(self, session: str, first_parent: str | None = r.ROOT) -> None:
        self.session = session
        self.last = first_parent
        self.depth = 0
        self.seen = {}
        self.calls = {}

    def key_of(self, *content: object) -> str:
        """Make a key within the session, from content and how often it has come up."""
        return r.scoped(self.session, common.numbered(self.seen, *content))

    def add(
        self, key: str, author: r.Author, blocks: list[r.Block], at: int | None = None, model: str | None = None
    ) -> list[r.Message]:
        """Return the next message, or none if it has no blocks."""
        if not blocks:
            return []
        role = author if author in ("assistant", "tool") else "user"
        self.depth += 1
        message = r.Message(self.session, key, role, author, blocks, at, parent=self.last, depth=self.depth)
        message.model = model if author == "assistant" else None
        message.glued = author in ("tool", "injected")
        turns.pair_calls(message, self.calls)
        self.last = key
        return [message]
