"""Linking the messages of a conversation that its tool writes again and again, whole."""

from collections.abc import Iterator

from msgspec import Struct

from ....schemas import records as r
from ..shapes import turns


class Chain(Struct):
    """The messages of one copy of a conversation, so far.

    Each message names its parent and its depth. So what the user rewound becomes a side branch,
    while what the tool cut out to save room stays on the main path, as the fuller copy has it.
    """

    last: str = r.ROOT
    depth: int = 0
    calls: dict[str, str] = {}  # For `turns.pair_calls`.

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
        turns.pair_calls(message, self.calls)

    def end(self, session: str) -> r.Session:
        """Name the last message so far as the end of the main path."""
        return r.Session(session, leaf=self.last)
