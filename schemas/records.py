"""What a parser yields: the one model that every source is read into.

A `session` or `key` is the provider's own identity, unique within the origin. Where the provider's id is
unique only inside something else, join the two with `scoped`. Times are microseconds since 1970, UTC.
"""

from typing import Any, Literal

from msgspec import Struct

Author = Literal["human", "assistant", "tool", "injected"]
Relation = Literal["fork", "resume", "subagent", "compaction", "document"]

ROOT = ""  # As a `parent`: this starts the conversation afresh. None means "follows the line before".
SCOPE_SEPARATOR = "\x1f"


def scoped(scope: str, key: str) -> str:
    return f"{scope}{SCOPE_SEPARATOR}{key}"


class Text(Struct, array_like=True, gc=False, tag="text"):
    """Prose. A message's `text` is its Text blocks, joined."""

    text: str


class Thinking(Struct, array_like=True, gc=False, tag="thinking"):
    text: str


class Context(Struct, array_like=True, gc=False, tag="context"):
    """Searchable text that is not the author's prose: harness text inside a prompt, citations, a document."""

    text: str
    label: str | None = None


class ToolCall(Struct, array_like=True, gc=False, tag="tool_call"):
    key: str
    name: str
    input: Any = None
    command: str | None = None
    path: str | None = None


class ToolResult(Struct, array_like=True, gc=False, tag="tool_result"):
    key: str
    text: str = ""
    is_error: bool | None = None
    exit_code: int | None = None
    refused: bool = False
    child: str | None = None  # The session that the call started.
    spill: str | None = None  # The key of the Spill that holds the whole output.


class Attachment(Struct, array_like=True, gc=False, tag="attachment"):
    name: str | None = None
    media_type: str | None = None
    text: str | None = None  # Pasted or extracted text.
    asset: str | None = None  # The key of the Asset that holds the bytes.
    data: str | None = None  # Base64, exactly as the record has it. Staging swaps it for `digest`.
    digest: str | None = None


Block = Text | Thinking | Context | ToolCall | ToolResult | Attachment


class Session(Struct, gc=False):
    """Facts about a session. For each field, the highest `weight` wins, then `revision`, then the later record."""

    session: str
    title: str | None = None
    cwd: str | None = None
    branch: str | None = None
    repository_url: str | None = None
    agent: str | None = None  # The kind of subagent.
    parent: str | None = None
    relation: Relation | None = None
    spawned_by: str | None = None  # The key of the parent's ToolCall.
    base: str | None = None  # The parent's entry that this continues from, where history is not copied.
    leaf: str | None = None  # The end of the main path, where the provider names it.
    started_at: int | None = None
    weight: int = 0
    revision: int | None = None  # By default, the time of the session's last entry.
    exists: bool = False  # True makes it a session even with no message.
    cwd_of: str | None = None  # Where another file names the folder: the key of the Session item that has its `cwd`.
    tool_version: str | None = None  # The release of the tool that wrote it.
    run_by: Literal["person", "program"] | None = None  # Search ranks a session that a program ran lower.


class Message(Struct, gc=False):
    session: str
    key: str
    role: str
    author: Author
    blocks: list[Block]
    at: int | None = None
    model: str | None = None
    parent: str | None = None
    # A glued entry belongs to its parent's step, as a tool's result does, so it never starts a side branch.
    glued: bool = False
    revision: int | None = None  # The provider's own order among copies. By default, the place in the file.
    # Only for a chat that comes as a tree: how far down it is, from 1. Where copies name different parents,
    # the deeper wins, because a poorer export leaves steps out.
    depth: int = 0


class Link(Struct, gc=False):
    """A step in the parent chain that has no content."""

    session: str
    key: str
    parent: str | None = None
    at: int | None = None
    glued: bool = True
    depth: int = 0  # As a Message's.


class Event(Struct, gc=False):
    """Something that happened and is not a message. With a `key`, it is also a step in the parent chain."""

    session: str
    kind: str
    at: int | None = None
    detail: str | None = None
    key: str | None = None
    parent: str | None = None
    unknown: bool = False  # A record type that the parser has not met.


class Usage(Struct, gc=False):
    """One billed request. Copies with one key and revision merge to the largest figure in each lane."""

    session: str
    key: str
    anchor: str | None  # The Message or Link whose owner is billed. None marks a total over many requests.
    model: str | None
    at: int | None
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # Part of cache_write.
    output: int = 0
    reasoning: int | None = None  # Part of output.
    final: bool = True  # False where the counts are only a lower bound.
    reported_cost: float | None = None
    cost_source: str | None = None
    tier: str | None = None  # In lower case, where it is not the standard one: "fast", "priority", "flex" or "batch".
    provider: str | None = None  # Who served it, as the tool names them: "ollama", "openrouter", "amazon-bedrock".
    revision: int = 0  # A higher one replaces the counts, `final` and the cost of a lower one.
    effort: str | None = None  # How hard the model was asked to reason, as the tool names it: "low", "xhigh".


class RateLimit(Struct, gc=False):
    """One reading of how much of one of the plan's windows is used. Of copies with one key, the earliest wins."""

    session: str
    key: str
    at: int | None
    used_percent: float
    window_minutes: int | None = None
    resets_at: int | None = None
    name: str | None = None  # Which limit it is, where a plan has several.
    plan: str | None = None


class Spill(Struct, gc=False):
    """Tool output that was kept in a side file."""

    session: str
    key: str
    text: str


class Asset(Struct, gc=False):
    """The file being parsed is the attachment with this key."""

    key: str


class LeafTitle(Struct, gc=False):
    """A title for whichever session owns the message `key`."""

    key: str
    title: str


class Fact(Struct, gc=False):
    """A record beside the conversations, such as an issue. The highest revision of a (kind, key) wins."""

    kind: str
    key: str
    data: Any
    session: str | None = None
    at: int | None = None
    revision: int | None = None


class Origin(Struct, gc=False):
    """The rest of this record's items belong to another origin, as in a browser capture of a ChatGPT chat."""

    name: str


class Replay(Struct, gc=False):
    """This record was copied from another session's history, or speaks of it. It goes if that session is forgotten."""

    session: str


class FormerKey(Struct, gc=False):
    """An earlier version of the parser gave this session or message another key, which must still lead to it."""

    kind: Literal["session", "message"]
    former: str
    key: str


class PassedOver(Struct, gc=False):
    """This record gives no row, on purpose. `kind` is a key of its source's `passed_over`, which has the reason."""

    kind: str


class Problem(Struct, gc=False):
    kind: str
    detail: str


Item = (
    Session
    | Message
    | Link
    | Event
    | Usage
    | RateLimit
    | Spill
    | Asset
    | LeafTitle
    | Fact
    | Origin
    | Replay
    | FormerKey
    | PassedOver
    | Problem
)
