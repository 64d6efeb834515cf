"""The messages of one session, each linked to the one before. Those that the tool later drops become a side branch."""

from msgspec import field

from ....schemas import records as r
from .. import common
from ..contract import RowState


class Chain(RowState):
    session: str = ""
    last: str | None = r.ROOT
    depth: int = 0
    seen: dict[str, int] = field(default_factory=dict)
    # The key of the latest call with each id. Some providers number their calls afresh in each reply.
    calls: dict[str, str] = field(default_factory=dict)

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
        for block in blocks:
            if isinstance(block, r.ToolCall):
                call_id = block.key
                block.key = f"{key}/{call_id}"
                self.calls[call_id] = block.key
            elif isinstance(block, r.ToolResult):
                block.key = self.calls.get(block.key) or r.scoped(self.session, block.key)
        common.trim(self.calls, 512)
        role = author if author in ("assistant", "tool") else "user"
        self.depth += 1
        message = r.Message(self.session, key, role, author, blocks, at, parent=self.last, depth=self.depth)
        message.model = model if author == "assistant" else None
        message.glued = author in ("tool", "injected")
        self.last = key
        return [message]
