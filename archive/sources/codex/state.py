"""What the Codex parser remembers between records, and how it gives each entry a key and a parent.

Most items have no id, and a fork replays its parent's with new times. So an item is known by its
turn, its content, and how often that content has come up in the turn.
"""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_iso
from ..common import fingerprint
from ..contract import Record
from .lines import Counts, Line

_GLOBAL_ID_LENGTH = 20  # Shorter ids are counters, which other threads use too.
_MOST_DIGESTS = 1024
_MOST_ROLLED_BACK = 64
_MIGRATED_TURN = "rollout-"
_IMPORTED_TURN = "external-import-turn-"
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")


class Outcome(Struct, gc=False):
    is_error: bool | None = None
    exit_code: int | None = None
    refused: bool = False
    child: str | None = None


class Call(Struct, gc=False):
    """A recent tool call."""

    name: str
    is_open: bool = True  # Its output has yet to come.
    outcome: Outcome | None = None
    polls: str | None = None  # The background process or script that it waits for.
    # For a script: whether it runs commands that no record of their own has reported.
    has_hidden_commands: bool = False
    # For a short script whose commands should report: its source and time, in case they never do.
    script: str | None = None
    at: int | None = None


class Position(Struct, gc=False):
    key: str
    parent: str | None


class Turn(Struct):
    """The source of keys for items that have no id."""

    id: str | None = None
    prefix: str = ""
    seen: dict[str, int] = field(default_factory=dict)

    def copy(self) -> "Turn":
        return Turn(self.id, self.prefix, dict(self.seen))

    def restart(self, prefix: str) -> None:
        self.prefix = prefix
        self.seen = {}

    def next_key(self, scope: str, digest: str) -> str:
        count = self.seen.get(digest, 0) + 1
        self.seen[digest] = count
        if len(self.seen) > _MOST_DIGESTS:
            self.restart(fingerprint(self.prefix, digest))
        return f"{self.prefix or scope}/{digest}/{count}"


class StandIn(Struct):
    """A message that was read from an event. Its response item may still follow, and then replaces it."""

    role: str
    position: Position
    turn_before: Turn


class State(Struct):
    thread: str = ""
    rollout: str = ""
    scope: str = ""  # The oldest thread whose history this file replays.
    parent: str | None = None
    header_at: int = 0
    has_cwd: bool = False
    is_fork: bool = False
    is_subagent: bool = False
    parent_is_subagent: bool = False
    has_replayed_header: bool = False
    first_own_ordinal: int = 0  # A subagent inherits the records before it.

    model: str | None = None
    provider: str | None = None
    tier: str | None = None
    effort: str | None = None

    turn: Turn = field(default_factory=Turn)
    former_turn: Turn | None = None  # The turn as version 1 of the parser saw it, while that differs.
    last_key: str | None = None
    next_parent: str | None = None  # Set where the next entry does not follow the last.
    prompt_parents: list[str] = field(default_factory=list)  # Where a rollback can return to.
    has_answer: bool = False
    has_items: bool = False  # Until a response item has come, events may be all that the file holds.
    stand_in: StandIn | None = None
    # A user's item that looks like harness text. An echo of it would show that it was typed.
    possible_prompt: Position | None = None

    total: Counts | None = None
    recorded: Counts | None = None  # A usage record whose token_count has yet to come.
    readings_of_total: int = 0  # How many counts with rate limits have had this total.

    reports_commands: bool = False  # Whether each command of a script gets a record of its own.
    calls: dict[str, Call] = field(default_factory=dict)
    running: dict[str, str] = field(default_factory=dict)  # The call that started each background process.

    def global_key(self, provider_id: str) -> str:
        if len(provider_id) >= _GLOBAL_ID_LENGTH:
            return provider_id
        return r.scoped(self.scope, provider_id)

    def begin_turn(self, turn_id: str | None) -> None:
        if not turn_id:
            return
        turn = Turn(turn_id, self.global_key(turn_id))
        is_made_up = turn_id.startswith((_MIGRATED_TURN, _IMPORTED_TURN))
        if not is_made_up and turn_id != self.turn.id:
            self.turn = turn
            self.former_turn = None
            return
        if turn_id != (self.former_turn or self.turn).id:
            self.former_turn = turn
        # Every import numbers its turns alike. Codex's migration numbers turns that had no id, and
        # those ids are ignored, so that the keys are those of the file before it was migrated.
        if turn_id.startswith(_IMPORTED_TURN) and turn_id != self.turn.id:
            self.turn = Turn(turn_id, r.scoped(self.scope, turn_id))

    def resume_turn(self, turn_id: str) -> None:
        """Enter a turn whose start is not in the file, as in a fork of the last few turns."""
        self.former_turn = self.turn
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

    __slots__ = ("former_keys", "line", "record", "state")

    def __init__(self, record: Record, line: Line, state: State) -> None:
        self.record = record
        self.line = line
        self.state = state
        self.former_keys: list[r.FormerKey] = []

    @property
    def at(self) -> int | None:
        return from_iso(self.line.timestamp)

    @property
    def is_inherited(self) -> bool:
        """Whether the header marks this record as the parent's."""
        return (self.line.ordinal or 0) < self.state.first_own_ordinal

    @property
    def is_replayed(self) -> bool:
        """Whether this record is known to be copied from the parent: its turn is older than the thread."""
        state = self.state
        if not state.parent:
            return False
        if self.is_inherited:
            return True
        delay = _turn_delay(state)
        return delay is not None and delay < 0 and (state.is_fork or (self.at or 0) <= state.header_at)

    @property
    def is_unmatched_copy(self) -> bool:
        """Whether this record repeats history under keys that cannot match those of the original.

        That is so for an import from another agent, and for a replay whose turns were given new ids.
        Such records are kept and searched, but count as nobody's prompts, answers or requests.
        """
        state = self.state
        if state.turn.id and state.turn.id.startswith(_IMPORTED_TURN):
            return True
        if not state.has_replayed_header:
            return False
        delay = _turn_delay(state)
        at = self.at
        return delay is not None and delay >= 0 and at is not None and at <= state.header_at

    def all_fields(self) -> dict[str, Any]:
        """Decode the payload again, with the fields that `Payload` leaves out."""
        fields: dict[str, Any] = msgspec.json.decode(self.record.data)
        return fields["payload"] if self.line.payload else fields

    def content_key(self, *content: object, prefix: str = "") -> str:
        """Make the key of an item that has no id. `prefix` is what its message's key has before that."""
        state = self.state
        digest = fingerprint(*content)
        key = state.turn.next_key(state.scope, digest)
        if state.former_turn:
            former = state.former_turn.next_key(state.scope, digest)
            if former != key:
                self.former_keys.append(r.FormerKey("message", prefix + former, prefix + key))
        return key

    def message(
        self, key: str, role: str, author: r.Author, blocks: list[r.Block], replaces: Position | None = None
    ) -> r.Message:
        """Make the thread's next message, or a better copy of an earlier one."""
        state = self.state
        model = None
        if author == "assistant":
            state.has_answer = True
            model = state.model
        parent = replaces.parent if replaces else state.append(key)
        return r.Message(state.thread, key, role, author, blocks, self.at, model, parent)


def boundary_key(rollout: object, ordinal: object) -> str:
    """The key of the place in a rollout from which a fork or a revert continues."""
    return f"{rollout}@{ordinal}"


def _turn_delay(state: State) -> int | None:
    """How many milliseconds after the thread its current turn began, where both ids tell their time."""
    turn_time = _uuid7_time(state.turn.id or "")
    thread_time = _uuid7_time(state.thread)
    if turn_time is None or thread_time is None:
        return None
    return turn_time - thread_time


def _uuid7_time(uuid: str) -> int | None:
    if not _UUID7.match(uuid):
        return None
    return int(uuid[:13].replace("-", ""), 16)
