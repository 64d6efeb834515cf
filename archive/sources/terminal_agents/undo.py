"""The main path of a log whose lines name no parent, and which says only how many prompts were undone."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from ....schemas import records as r

_MOST_TURNS = 2000


class Turns(Struct):
    last: str = r.ROOT  # The key of the latest step.
    starts: dict[int, str] = field(default_factory=dict)  # For each prompt's number, the step before it.

    def next_number(self) -> int:
        return next(reversed(self.starts), -1) + 1

    def begin(self, number: int) -> None:
        """Note that the next step is the prompt with this number."""
        self.starts[number] = self.last
        if len(self.starts) > _MOST_TURNS:
            del self.starts[next(iter(self.starts))]

    def follow(self, items: Iterable[r.Item]) -> Iterator[r.Item]:
        """Pass the items on, and note the last step among them."""
        for item in items:
            if isinstance(item, r.Message | r.Link):
                self.last = item.key
            yield item

    def undo_from(self, number: int, session: str, key: str, at: int | None) -> Iterator[r.Item]:
        """Go on from before the prompt with this number, which leaves the rest behind as a side branch."""
        undone = [start for start in self.starts if start >= number]
        if undone:
            yield r.Link(session, key, self.starts[min(undone)], at, glued=False)
        for start in undone:
            del self.starts[start]
        yield r.Event(session, "rewind", at)
