"""What both generations of OpenCode's tables share: how a message and its parts become entries of a session.

A fork or an upgrade copies messages, under new ids or into other tables. So a part is known by its message's time
and its own content, and a request by that time and its counts.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ....schemas import records as r
from .. import common
from ..common import as_count, as_dict, as_name, as_text, from_millis, prose
from ..contract import RowState

MOST_MESSAGES = 65536  # How many of one session's messages the state remembers.
_OPENING_LENGTH = 16  # A reply grows as it streams, so only its first characters identify it.


class Reply(Struct, array_like=True):
    """What the rows of `session_part` need to know of their message."""

    at: int | None
    model: str | None


class Current(Struct):
    """The message whose parts are being read."""

    id: str = ""
    role: str = ""
    scope: str = ""  # What the keys of its parts start with.
    created: int | None = None
    at: int | None = None  # The latest time met in it.
    model: str | None = None
    provider: str | None = None
    is_summary: bool = False
    seen: dict[str, int] = field(default_factory=dict)
    usage_key: str | None = None
    # Where it is set, the parts hang from a link of the message's own and this is the last of them. The next message
    # then follows a link too, so it need not know of these parts.
    last_part: str | None = None
    before: str | None = None  # For a message in a file of its own, the link that it follows.
    parts: int = 0  # How many it has had, if it is such a file.


class State(RowState):
    session: str = ""
    is_subagent: bool = False
    is_version_2: bool = False
    message: Current = field(default_factory=Current)
    last: str | None = None  # The entry before. None where each message is a file, and so comes alone.
    depth: int = 1
    revert: tuple[str | None, str | None] = (None, None)  # The message and part from which the user has undone.
    revision: int | None = None
    prompt: str | None = None  # A digest of the last prompt.
    repeats_prompt: bool = False  # After an overflow, OpenCode compacts and then writes that prompt again.
    # The session's messages in the first generation's tables: the last entry of each, by its time.
    old_messages: dict[str, str] = field(default_factory=dict)
    replies: dict[str, Reply | None] = field(default_factory=dict)  # By message id. None for a migrated one.


def created(row: dict[str, Any], data: dict[str, Any]) -> int | None:
    times = as_dict(data.get("time"))
    return from_millis(times.get("created") or times.get("start") or row.get("time_created"))


def is_subagent(session: str, state: State) -> bool:
    return state.is_subagent and state.session == session


def begin_message(session: str, message_id: str, role: str, at: int | None, state: State) -> Current:
    # Subagents start side by side, in the same millisecond, and are not forked.
    may_be_copy = at and not is_subagent(session, state)
    scope = f"{at}/{role}" if may_be_copy else r.scoped(session, message_id)
    state.message = Current(message_id, role, scope, created=at, at=at)
    return state.message


def message_link(session: str, message_id: str) -> str:
    return r.scoped(session, f"message {message_id}")


def part_key(message: Current, kind: str, words: str, call_id: Any = None, tool: Any = None) -> str:
    if message.role == "assistant":
        words = words[:_OPENING_LENGTH]
    return f"{message.scope}/{common.numbered(message.seen, kind, call_id, tool, words)}"


def advance_clock(message: Current, at: int | None) -> int | None:
    message.at = max(at or 0, message.at or 0) or None
    return message.at


def chained(message: r.Message, state: State) -> r.Message:
    """Gives the message its parent, so that rows which a revert deleted become a side branch."""
    current = state.message
    if state.last is not None:
        state.depth += 1
    message.depth = state.depth
    if current.last_part is not None:
        message.parent = current.last_part
        if state.last is not None:  # In a file, a part can be undone without those before it.
            message.glued = True
        current.last_part = message.key
    elif state.last is not None:
        message.parent = state.last
        state.last = message.key
    else:
        message.parent = f"before/{message.key}"  # There is no such entry, so it is placed by its time.
    return message


def reverted(session: str, message_id: str, part_id: str | None, state: State) -> Iterator[r.Session]:
    """Ends the main path here if the user has undone this row. Such rows stay until the next prompt."""
    if state.last is not None and state.revert == (message_id, part_id):
        leaf = state.last or r.scoped(session, "start")
        yield r.Session(session, leaf=leaf, revision=state.revision and state.revision + 1)


def outcome(
    session: str, result: r.ToolResult, feedback: str, at: int | None, revision: int, state: State
) -> Iterator[r.Message]:
    """Yields a call's result, and then any words with which the user refused it."""
    key = result.key
    yield chained(
        r.Message(session, f"{key}/result", "tool", "tool", [result], at, glued=True, revision=revision), state
    )
    if blocks := prose(feedback):
        yield chained(r.Message(session, f"{key}/feedback", "user", "human", blocks, at, revision=revision), state)


def usage(session: str, data: dict[str, Any], state: State, step: bool = False) -> Iterator[r.Item]:
    """Yields the request of a message, or of one `step` in it.

    A message has the counts of its last step, but the cost of them all. So that step's figures replace its own.
    """
    message = state.message
    tokens = as_dict(data.get("tokens"))
    cache = as_dict(tokens.get("cache"))
    fresh = as_count(tokens.get("input"))
    read = as_count(cache.get("read"))
    written = as_count(cache.get("write"))
    output = as_count(tokens.get("output"))
    reasoning = as_count(tokens.get("reasoning"))
    # Reasoning is outside the output, unless the total shows that this release counted it inside.
    if tokens.get("total") != fresh + read + written + output:
        output += reasoning
    if not (fresh or read or written or output):
        is_streaming = message.role == "assistant" and not as_dict(data.get("time")).get("completed")
        if is_streaming and not step and state.last is not None:
            # It holds the place of the request's link, so that the parts have their final positions from the start.
            yield r.Link(session, r.scoped(session, f"request {message.id}"), state.last, message.at)
        return
    key = common.fingerprint(message.scope, message.model, fresh, read, written, output)
    if step:
        numbered = common.numbered(message.seen, key)
        if not numbered.endswith("/1"):  # An earlier step had the same counts.
            key = numbered
    if key != message.usage_key:
        yield r.Link(session, key, message.last_part or state.last, message.at)
    if not step:
        message.usage_key = key
    cost = common.as_cost(data.get("cost"))
    yield r.Usage(
        session,
        key,
        anchor=key,
        model=message.model,
        at=message.at,
        input=fresh,
        cache_read=read,
        cache_write=written,
        output=output,
        reasoning=reasoning,
        reported_cost=cost,
        cost_source="opencode:estimated" if cost else None,
        provider=message.provider,
        revision=1 if step else 0,
    )


def error_event(session: str, data: dict[str, Any], at: int | None) -> Iterator[r.Event]:
    if error := as_dict(data.get("error")):
        detail = as_dict(error.get("data")).get("message") or error.get("message") or error.get("name")
        yield r.Event(session, "error", at, as_text(detail))


def attachment(url: Any, name: Any, media_type: Any) -> r.Attachment:
    file = common.attachment_at(url)
    return r.Attachment(as_name(name) or file.name, as_name(media_type), data=file.data)
