"""What the Codex parser remembers between records, and how it gives each entry a key and a parent.

Most items have no id, and a fork replays its parent's with new times. So an item is known by its
turn, its content, and how often that content has come up in the turn.
"""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..times import from_iso
from .codex_lines import Counts, Line
from .common import fingerprint
from .contract import Record

_GLOBAL_ID_LENGTH = 20  # Shorter ids are counters, which other threads use too.
_MOST_DIGESTS = 1024
_MOST_ROLLED_BACK = 64


class Outcome(NamedTuple):
    is_error: bool
    exit_code: int | None = None


class Position(NamedTuple):
    key: str
    parent: str | None


class Turn(Struct):
    """The source of keys for items that have no id."""

    id: str | None = None
    prefix: str = ""
    seen: dict[str, int] = field(default_factory=dict)

    def restart(self, prefix: str) -> None:
        self.prefix = prefix
        self.seen = {}

    def next_key(self, scope: str, digest: str) -> str:
        count = self.seen.get(digest, 0) + 1
        self.seen[digest] = count
        if len(self.seen) > _MOST_DIGESTS:
            self.restart(fingerprint(self.prefix, digest))
        return f"{self.prefix or scope}/{digest}/{count}"


class State(Struct):
    thread: str = ""
    rollout: str = ""
    scope: str = ""  # The oldest thread whose history this file replays.
    is_fork: bool = False
    is_subagent: bool = False
    first_own_ordinal: int = 0  # A subagent inherits the records before it.
    model: str | None = None

    turn: Turn = field(default_factory=Turn)
    last_key: str | None = None
    next_parent: str | None = None  # Set where the next entry does not follow the last.
    prompt_parents: list[str] = field(default_factory=list)  # Where a rollback can return to.
    has_answer: bool = False
    # A user's item that looks like harness text. An echo of it would show that it was typed.
    possible_prompt: Position | None = None

    total: Counts | None = None
    recorded: Counts | None = None  # A usage record whose token_count has yet to come.

    open_calls: list[str] = field(default_factory=list)
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # Reported before the call's output.

    def global_key(self, provider_id: str) -> str:
        if len(provider_id) >= _GLOBAL_ID_LENGTH:
            return provider_id
        return r.scoped(self.scope, provider_id)

    def content_key(self, *content: object) -> str:
        return self.turn.next_key(self.scope, fingerprint(*content))

    def begin_turn(self, turn_id: str | None) -> None:
        if turn_id and turn_id != self.turn.id:
            self.turn = Turn(turn_id, self.global_key(turn_id))

    def note_prompt(self, parent: str | None) -> None:
        self.prompt_parents.append(parent or r.ROOT)
        del self.prompt_parents[:-_MOST_ROLLED_BACK]

    def append(self, key: str) -> str | None:
        """Make `key` the last entry, and return its parent."""
        parent = self.next_parent or self.last_key
        self.last_key = key
        self.next_parent = None
        return parent


class Reader:
    """One record, with the state of its file."""

    __slots__ = ("line", "record", "state")

    def __init__(self, record: Record, line: Line, state: State) -> None:
        self.record = record
        self.line = line
        self.state = state

    @property
    def at(self) -> int | None:
        return from_iso(self.line.timestamp)

    @property
    def is_inherited(self) -> bool:
        return (self.line.ordinal or 0) < self.state.first_own_ordinal

    def all_fields(self) -> dict[str, Any]:
        """Decode the payload again, with the fields that `Payload` leaves out."""
        fields: dict[str, Any] = msgspec.json.decode(self.record.data)
        return fields["payload"] if self.line.payload else fields

    def message(self, key: str, role: str, author: r.Author, blocks: list[r.Block]) -> r.Message:
        """Make the thread's next message."""
        state = self.state
        model = None
        if author == "assistant":
            state.has_answer = True
            model = state.model
        return r.Message(state.thread, key, role, author, blocks, self.at, model, state.append(key))


def boundary_key(rollout: object, ordinal: object) -> str:
    """The key of the place in a rollout from which a fork or a revert continues."""
    return f"{rollout}@{ordinal}"
