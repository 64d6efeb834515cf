"""OpenCode 1's messages, each followed by its parts: rows of its database, or the files that it kept before that."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from .. import common
from ..common import as_count, as_dict, as_name, as_text, from_millis, prose
from . import entries
from .entries import State

PASSED_OVER = {
    "message": "It only says who wrote the parts that follow it.",
    "step-start": "It only marks the start of a request.",
    "step-finish": "The end of a request that used no tokens.",
    "snapshot": "The id of a snapshot of the working folder.",
    "empty part": "A part with no words.",
}
_CONTENT = {"text", "reasoning", "file", "tool"}
_EVENTS = {"patch", "agent", "retry", "compaction", "subtask"}
_REFUSAL = "user rejected permission"
_FEEDBACK = "with the following feedback: "


def link_before(session: str, file_id: str) -> str:
    """Returns the key at which the main path ends if the user undoes a message or part that is a file of its own."""
    return r.scoped(session, f"before {file_id}")


def _link_after(session: str, part_id: str) -> str:
    """Returns the key that the next prompt follows, if this part was then the last of its reply."""
    return r.scoped(session, f"after {part_id}")


def message(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    at = entries.created(row, data)
    current = entries.begin_message(session, as_text(row["id"]), as_text(data["role"]), at, state)
    current.model = as_name(data.get("modelID"))
    current.provider = as_name(data.get("providerID"))
    current.is_summary = data.get("summary") is True
    if "previous_id" in row:
        previous = as_text(row["previous_id"])
        current.before = entries.message_link(session, previous) if previous else r.ROOT
    if "previous_part_id" in row:
        current.before = _link_after(session, as_text(row["previous_part_id"]))
    if state.last is not None:
        state.old_messages[str(at)] = state.last
        common.trim(state.old_messages, entries.MOST_MESSAGES)
    items: list[r.Item] = [*entries.reverted(session, current.id, None, state)]
    if cwd := as_name(as_dict(data.get("path")).get("cwd")):
        items.append(r.Session(session, cwd=cwd, weight=-1))
    items += entries.error_event(session, data, at)
    items += entries.usage(session, data, state)
    yield from items or [r.PassedOver("message")]


def part(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    kind = as_text(data["type"])
    current = state.message
    has_message = row["message_id"] == current.id
    if has_message:
        words = as_text(data.get("text") or data.get("url"))
        key = entries.part_key(current, kind, words, data.get("callID"), data.get("tool"))
    else:
        key = r.scoped(session, as_text(row["id"]))
        current = state.message = entries.Current(scope=key, at=current.at, model=current.model)
    yield from entries.reverted(session, row["message_id"], row["id"], state)
    # The row of a fork's copy has the time of the fork.
    started = entries.created({} if has_message else row, as_dict(data.get("state")) or data)
    at = entries.advance_clock(current, started)
    is_file = state.last is None and bool(current.role)
    if is_file:
        yield from _links_before_part(session, as_text(row["id"]), current)
    if kind in _CONTENT:
        yield from _content(session, key, data, as_count(row.get("time_updated")), state)
    elif kind == "step-finish":
        yield from list(entries.usage(session, data, state, step=True)) or [r.PassedOver(kind)]
    elif kind in ("step-start", "snapshot"):
        yield r.PassedOver(kind)
    else:
        if kind == "compaction":
            state.repeats_prompt = bool(data.get("overflow"))
        detail = as_text(data.get("files") or data.get("prompt"))
        yield r.Event(session, kind, at, detail or None, unknown=kind not in _EVENTS)
    if is_file and current.role == "assistant":
        after = _link_after(session, as_text(row["id"]))
        has_result = _result(key, as_dict(data.get("state"))) is not None  # The copy that has it is the deeper.
        yield r.Link(
            session, after, current.last_part, _just_before(current), glued=False, depth=2 if has_result else 1
        )
    if is_file:  # The next message follows this link. Each part moves it on, as the deeper copy wins.
        end = entries.message_link(session, current.id)
        yield r.Link(session, end, current.last_part, _just_before(current), glued=False, depth=current.parts)


def _content(session: str, key: str, data: dict[str, Any], revision: int, state: State) -> Iterator[r.Item]:
    current = state.message
    blocks = _blocks(key, data)
    if not blocks:
        yield r.PassedOver("empty part")
        return
    call = as_dict(data.get("state"))
    result = _result(key, call) if data["type"] == "tool" else None
    author = _author(session, data, state)
    entry = r.Message(session, key, current.role, author, blocks, current.at, current.model, revision=revision)
    yield entries.chained(entry, state)
    if result:
        ended = from_millis(as_dict(call.get("time")).get("end")) or current.at
        feedback = result.text.partition(_FEEDBACK)[2] if result.refused else ""
        yield from entries.outcome(session, result, feedback, ended, revision, state)
    if state.last is not None and str(current.created) in state.old_messages:
        state.old_messages[str(current.created)] = state.last


def _links_before_part(session: str, part_id: str, current: entries.Current) -> Iterator[r.Link]:
    """Yields the links by which a part that is a file follows the file before it."""
    at = _just_before(current)
    if current.last_part is None:
        current.last_part = link_before(session, current.id)
        yield r.Link(session, current.last_part, current.before, at)
    link = r.Link(session, link_before(session, part_id), current.last_part, at, depth=1)
    current.last_part = link.key
    current.parts += 1
    yield link


def _just_before(current: entries.Current) -> int | None:
    """Returns the time for a file's links. Where the database has its parts too, the session still ends with them."""
    return current.created and current.created - 1


def _blocks(key: str, data: dict[str, Any]) -> list[r.Block]:
    if data["type"] == "text":
        return prose(data.get("text"))
    if data["type"] == "reasoning":
        return [r.Thinking(as_text(data["text"]))] if data.get("text") else []
    if data["type"] == "file":
        return [entries.attachment(data.get("url"), data.get("filename"), data.get("mime"))]
    return [common.tool_call(key, data.get("tool"), as_dict(data.get("state")).get("input"))]


def _author(session: str, data: dict[str, Any], state: State) -> r.Author:
    current = state.message
    if data.get("synthetic") or current.is_summary:
        return "injected"
    if current.role == "assistant":
        return "assistant"
    # A part that is `ignored` is a notice to the user, which the model never sees.
    if current.role != "user" or data.get("ignored") or entries.is_subagent(session, state):
        return "injected"
    if data["type"] == "text":
        digest = common.fingerprint(data.get("text"))
        is_repeat = state.repeats_prompt and digest == state.prompt
        state.prompt = digest
        state.repeats_prompt = False
        if is_repeat:
            return "injected"
    return "human"


def _result(key: str, call: dict[str, Any]) -> r.ToolResult | None:
    if call.get("status") not in ("completed", "error"):
        return None
    metadata = as_dict(call.get("metadata"))
    text = as_text(call.get("error") or call.get("output"))
    exit_code = msgspec.convert(metadata.get("exit"), int | None, strict=False)
    failed = call["status"] == "error"
    refused = failed and _REFUSAL in text
    return r.ToolResult(key, text, failed or bool(exit_code), exit_code, refused, as_name(metadata.get("sessionId")))
