"""Linking the messages of a conversation that its tool writes again and again, whole."""

from collections.abc import Iterator

from msgspec import Struct

from ....schemas import records as r
from .. import common
from ..shapes import turns


class Chain(Struct):
    """The messages of one copy of a conversation, so far.

    Each message names its parent and its depth. So what the user rewound becomes a side branch,
    while what the tool cut out to save room stays on the main path, as the fuller copy has it.
    """

    last: str = r.ROOT
    depth: int = 0
    calls: dict[str, str] = {}  # The key of each call that awaits its result, by the model's id for it.

    def add(self, message: r.Message) -> Iterator[r.Item]:
        """Yield the rows of the next message, whose calls and results have the model's ids as their keys."""
        self.tie_calls(message)
        return self.link(message)

    def link(self, message: r.Message) -> Iterator[r.Item]:
        """Yield the rows of the next message."""
        self.depth += 1
        message.depth = self.depth
        # A summary that took the place of the start goes on from what it sums up.
        is_summary = self.depth == 1 and message.author == "injected"
        message.parent = None if is_summary else self.last
        self.last = message.key
        return turns.rows(message)

    def tie_calls(self, message: r.Message) -> None:
        """Key each call by its message. Some models number their calls from 0 in every reply."""
        for block in message.blocks:
            if isinstance(block, r.ToolCall):
                key = r.scoped(message.key, block.key)
                self.calls[block.key] = key
                block.key = key
            elif isinstance(block, r.ToolResult):
                block.key = self.calls.pop(block.key, r.scoped(message.session, block.key))
        common.trim(self.calls, 256)

    def end(self, session: str) -> r.Session:
        """Name the last message so far as the end of the main path."""
        return r.Session(session, leaf=self.last)
