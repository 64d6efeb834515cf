"""OpenCode 2's messages. A reply holds its parts, or, since October 2026, has them as rows of `session_part`."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text, from_millis, prose
from . import entries
from .entries import State

PASSED_OVER = {
    "migrated": "OpenCode 2's copy of a message that is still in the older tables.",
    "idle": "It only marks the end of a turn.",
}
_WORDS_FIELD = {"synthetic": "text", "system": "text", "skill": "text", "compaction": "summary"}
_SWITCHES = {"agent-switched": "agent", "model-switched": "model", "location-switched": "location"}
_DECLINED = "The user declined"
_DENIED_BY_RULE = "Permission denied"


def message(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    kind = as_text(row["type"])
    message_id = as_text(row["id"])
    at = entries.created(row, data)
    if kind in _SWITCHES:
        yield r.Event(session, kind, at, as_text(data.get(_SWITCHES[kind])))
        return
    yield from entries.reverted(session, message_id, None, state)
    # Late releases of OpenCode 1 could write each message to both generations of table.
    is_written_twice = state.old_messages and not state.is_version_2
    if str(at) in state.old_messages or is_written_twice:
        state.last = state.old_messages.get(str(at), state.last)
        state.replies[message_id] = None
        common.trim(state.replies, entries.MOST_MESSAGES)
        yield r.PassedOver("migrated")
        return
    # These are the roles that the same words have in the older tables, so that a copy gets the same key.
    role = "user" if kind in ("user", "synthetic") else kind
    current = entries.begin_message(session, message_id, role, at, state)
    current.model = as_name(as_dict(data.get("model")).get("id"))
    current.provider = as_name(as_dict(data.get("model")).get("providerID"))
    revision = as_count(row.get("time_updated"))
    if kind == "assistant":
        yield from _reply(session, data, revision, state)
    elif kind == "user":
        yield from _prompt(session, data, as_dict(row.get("blobs")), revision, state)
    elif kind == "shell":
        yield entries.chained(_user_command(session, data, revision, current), state)
    elif kind in _WORDS_FIELD:
        text = as_text(data.get(_WORDS_FIELD[kind]))
        if text.strip() and data.get("status") != "running":
            yield _entry(session, entries.part_key(current, "text", text), "injected", prose(text), revision, state)
        if kind == "compaction" or not text.strip():
            yield r.Event(session, kind, at, as_name(data.get("status")))
    elif kind == "idle":
        yield r.PassedOver(kind)
        return
    else:
        yield r.Event(session, kind, at, unknown=True)
    yield from entries.error_event(session, data, at)
    current.at = at
    yield from entries.usage(session, data, state)


def _entry(session: str, key: str, author: r.Author, blocks: list[r.Block], revision: int, state: State) -> r.Message:
    current = state.message
    model = current.model if author == "assistant" else None
    entry = r.Message(session, key, current.role, author, blocks, current.at, model, revision=revision)
    return entries.chained(entry, state)


def _prompt(session: str, data: dict[str, Any], blobs: dict[str, Any], revision: int, state: State) -> Iterator[r.Item]:
    current = state.message
    is_scheduled = "schedule" in as_dict(data.get("metadata"))
    author: r.Author = "injected" if is_scheduled or entries.is_subagent(session, state) else "human"
    text = as_text(data.get("text"))
    if text.strip():
        yield _entry(session, entries.part_key(current, "text", text), author, prose(text), revision, state)
    for file in as_list(data.get("files")):
        url = as_text(file.get("uri") or as_dict(file.get("source")).get("uri"))
        if file.get("data"):
            url = f"data:{file.get('mime')};base64,{file['data']}"
        attachment = entries.attachment(url, file.get("name"), file.get("mime"))
        attachment.data = attachment.data or next((as_text(blobs[key]) for key in blobs if key in url), None)
        yield _entry(session, entries.part_key(current, "file", url), author, [attachment], revision, state)
    for skill in as_list(data.get("skills")):
        if text := as_text(skill.get("text")).strip():
            yield _entry(session, entries.part_key(current, "skill", text), "injected", prose(text), revision, state)


def _user_command(session: str, data: dict[str, Any], revision: int, current: entries.Current) -> r.Message:
    command = as_text(data["command"])
    key = entries.part_key(current, "shell", command)
    blocks: list[r.Block] = [r.ToolCall(key, "user_shell", {"command": command}, command)]
    if data.get("status") != "running":
        exit_code = msgspec.convert(data.get("exit"), int | None, strict=False)
        failed = None if exit_code is None else exit_code != 0
        output = data.get("output")
        text = as_text(output.get("output") if isinstance(output, dict) else output)
        blocks.append(r.ToolResult(key, text, failed, exit_code))
    return r.Message(session, key, "shell", "tool", blocks, current.at, revision=revision)


def _reply(session: str, data: dict[str, Any], revision: int, state: State) -> Iterator[r.Item]:
    current = state.message
    link = entries.message_link(session, current.id)
    yield r.Link(session, link, state.last, current.at, glued=False)
    state.last = link
    current.last_part = link
    state.replies[current.id] = entries.Reply(current.at, current.model)
    common.trim(state.replies, entries.MOST_MESSAGES)
    for content in as_list(data.get("content")):
        yield from _content(session, content, revision, state)


def part(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    """Reads a row of `session_part`. It follows its message, or in an older dump, all of the session's."""
    message_id = as_text(row["message_id"])
    reply = state.replies.get(message_id, entries.Reply(entries.created(row, {}), None))
    if reply is None:
        yield r.PassedOver("migrated")
        return
    if state.message.id != message_id:
        current = entries.begin_message(session, message_id, "assistant", reply.at, state)
        current.model = reply.model
        current.last_part = entries.message_link(session, message_id)
    yield from _content(session, {"type": row.get("type"), **data}, as_count(row.get("time_updated")), state)


def _content(session: str, content: dict[str, Any], revision: int, state: State) -> Iterator[r.Item]:
    current = state.message
    kind = as_text(content["type"])
    at = entries.advance_clock(current, entries.created({}, content))
    if kind == "tool":
        call = as_dict(content.get("state"))
        key = entries.part_key(current, kind, "", content.get("id"), content.get("name"))
        blocks: list[r.Block] = [common.tool_call(key, content.get("name"), call.get("input"))]
        yield _entry(session, key, "assistant", blocks, revision, state)
        if call.get("status") in ("completed", "error"):
            ended = from_millis(as_dict(content.get("time")).get("completed")) or at
            yield from entries.outcome(session, _result(key, call), _feedback(call), ended, revision, state)
    elif kind in ("text", "reasoning"):
        text = as_text(content.get("text"))
        key = entries.part_key(current, kind, text)
        if text.strip():
            blocks = prose(text) if kind == "text" else [r.Thinking(text)]
            yield _entry(session, key, "assistant", blocks, revision, state)
        else:
            yield r.PassedOver("empty part")
    else:
        yield r.Event(session, kind, at, unknown=True)


def _result(key: str, call: dict[str, Any]) -> r.ToolResult:
    error = as_dict(call.get("error"))
    reason = as_text(error.get("message"))
    texts = [as_text(item.get("text")) for item in as_list(call.get("content"))]
    metadata = as_dict(call.get("metadata"))
    exit_code = msgspec.convert(metadata.get("exit"), int | None, strict=False)
    return r.ToolResult(
        key,
        "\n".join(filter(None, [reason, *texts])),
        is_error=call["status"] == "error" or bool(exit_code),
        exit_code=exit_code,
        refused=error.get("type") == "permission.rejected" or reason.startswith(_DECLINED),
        child=as_name(metadata.get("sessionID") or metadata.get("sessionId")),
    )


def _feedback(call: dict[str, Any]) -> str:
    """Returns the words with which the user refused a call. A rule's refusal has the same type."""
    error = as_dict(call.get("error"))
    reason = as_text(error.get("message"))
    is_typed = error.get("type") == "permission.rejected" and not reason.startswith((_DENIED_BY_RULE, _DECLINED))
    return reason if is_typed else ""
