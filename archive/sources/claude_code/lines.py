"""The shape of a line of a Claude Code transcript, and what its parser carries from line to line."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from ....schemas.records import Problem
from .. import common

Value = TypeVar("Value")
_MOST_REMEMBERED = 256


class Part(Struct, gc=False):
    """One block of a message's content."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None
    source: Any = None


class CacheLifetimes(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = 0


class OutputDetails(Struct, gc=False):
    thinking_tokens: int | None = None


class Tokens(Struct, gc=False):
    """The usage of a reply, or of one of the requests that the server made for it."""

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: int | None = 0
    cache_creation_input_tokens: int | None = 0
    cache_creation: CacheLifetimes | None = None
    output_tokens_details: OutputDetails | None = None
    speed: str | None = None
    service_tier: str | None = None
    iterations: "list[Tokens] | None" = None
    type: str | None = None  # Only an iteration has a type and a model.
    model: str | None = None


class Body(Struct, gc=False):
    """A message, as the API has it."""

    content: str | list[Part | str] | None = None
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Tokens | None = None


class Outcome(Struct, gc=False, rename="camel"):
    """The harness's own, structured copy of a tool's result."""

    agent_id: Any = None
    questions: Any = None
    answers: Any = None


class Progress(Struct, gc=False, rename="camel"):
    agent_id: Any = None
    agent_type: Any = None
    message: msgspec.Raw = msgspec.Raw()
    normalized_messages: list[msgspec.Raw] | None = None


class Line(Struct, gc=False, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    is_sidechain: bool | None = False
    is_meta: bool | None = False
    is_compact_summary: bool | None = False
    message: Body | str | None = None
    request_id: str | None = None
    tool_use_result: Outcome | str | list[msgspec.Raw] | bool | float | None = None
    forked_from: dict[str, Any] | None = None
    origin: Any = None
    prompt_source: Any = None
    scheduled_task_id: Any = None
    version: Any = None
    entrypoint: Any = None
    effort: Any = None
    parent_tool_use_id: str | None = field(default=None, name="parentToolUseID")
    subtype: str | None = None
    content: Any = None
    attachment: Any = None
    data: Progress | str | list[msgspec.Raw] | bool | float | None = None


_decode = msgspec.json.Decoder(Line, strict=False).decode


def decode_line(data: bytes) -> tuple[Line, list[Problem]]:
    """Decode a line. A field of the wrong type is left out, and reported."""
    try:
        return _decode(data), []
    except msgspec.ValidationError:
        return common.without_misfits(data, Line)


def parts_of(content: str | list[Part | str] | None) -> list[Part]:
    parts = [content] if isinstance(content, str) else content or []
    if len(parts) == 1 and type(parts[0]) is Part:  # As nearly every line has.
        return parts  # type: ignore[return-value]
    return [Part("text", part) if isinstance(part, str) else part for part in parts]


def first_text(body: Body) -> str:
    return next((part.text for part in parts_of(body.content)), "")


def body_of(line: Line) -> Body:
    if isinstance(line.message, Body):
        return line.message
    return Body(line.message or line.content)


class Step(Struct, gc=False):
    """Where a line stands in its session's chain."""

    session: str
    key: str
    parent: str | None
    at: int | None


class Queued(Struct, array_like=True):
    """Text that was queued while the agent was busy."""

    timestamp: str
    text: str
    is_typed: bool  # The harness queues its own notices too.
    is_recorded: bool = False  # An attachment holds it.
    is_given: bool = False  # It was made a message.


class Queue(Struct):
    waiting: list[Queued] = field(default_factory=list)
    absorbed: list[Queued] = field(default_factory=list)  # Taken in by the running turn.
    given: list[Queued] = field(default_factory=list)  # Absorbed in this turn, and made messages.
    dequeued: int = 0  # How many left the queue for a turn whose prompt is still to come.


class State(Struct):
    main: str | None = None  # The session that the file is named for.
    named_by_path: bool = False
    is_agent_file: bool = False
    is_chained: bool = False  # Whether this file links its lines. If not, a missing parent means nothing.
    current: str | None = None  # The session of the last chained line.
    place: tuple[str | None, str | None, str | None] = (None, None, None)  # Its session, folder and branch.
    response: str | None = None  # The id of the last reply.
    billed: tuple[Tokens | None, str | None] = (None, None)  # Its last line's usage, and why it stopped.
    sidechains: dict[str, str] = field(default_factory=dict)  # Recent inline subagent lines, and whose they are.
    tasks: dict[str, str] = field(default_factory=dict)  # Recent delegation prompts, and the calls that gave them.
    progress_read: dict[str, int] = field(default_factory=dict)  # How many of each subagent's lines were read.
    subagent_facts: dict[str, list[str | None]] = field(default_factory=dict)  # What was last said of each.
    version: str | None = None  # The release that wrote the last chained line.
    entrypoint: str | None = None  # How that release was started.
    queue: Queue = field(default_factory=Queue)


def remember(recent: dict[str, Value], key: str, value: Value) -> None:
    """Add an entry, and drop the oldest if there are too many."""
    recent[key] = value
    if len(recent) > _MOST_REMEMBERED:
        del recent[next(iter(recent))]
