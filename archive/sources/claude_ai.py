"""Claude.ai account exports and web API responses, and Claude Design chats: each record is a chat."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...schemas import records as r
from ..texts import strings_in
from ..times import from_iso
from . import common, trees
from .common import as_dict, as_list, as_name, as_text
from .contract import Head, NoState, Record, Source

VERSION = 1

_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_INLINE = re.compile(r"<(antThinking|antArtifact)\b([^>]*)>(.*?)(?:</\1>|\Z)", re.S)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


def detect(head: Head) -> bool:
    return any(isinstance(record.get("chat_messages"), list) or _is_design(record) for record in head.records)


def _is_design(chat: dict[str, Any]) -> bool:
    messages = as_list(chat.get("messages"))
    return "project" in chat and "uuid" in chat and any(isinstance(as_dict(m).get("content"), dict) for m in messages)


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    return parse_chat(record.data)


def parse_chat(data: bytes) -> Iterator[r.Item]:
    chat = msgspec.json.decode(data)
    session, revision = chat["uuid"], from_iso(chat.get("updated_at")) or 0
    listed = (chat["chat_messages"] if "chat_messages" in chat else chat["messages"]) or []
    if any(not isinstance(message, dict) for message in listed):
        yield r.Problem("bad_record", "A message is not an object.")
    messages = {
        message.get("uuid") or common.fingerprint(message.get("created_at"), number): message
        for number, message in enumerate(listed)
        if isinstance(message, dict)
    }
    times = {key: from_iso(message.get("created_at")) for key, message in messages.items()}
    leaf = chat.get("current_leaf_message_uuid")
    order: list[tuple[str, str | None, int]]
    if any(message.get("parent_message_uuid") for message in messages.values()):
        parents = {key: message.get("parent_message_uuid") for key, message in messages.items()}
        unlinked = [key for key, parent in parents.items() if not parent]
        if _NO_PARENT not in parents.values() and all(messages[key].get("sender") == "human" for key in unlinked):
            parents |= dict.fromkeys(unlinked, _NO_PARENT)  # Every reply has its link, so null marks a first message.
        if leaf not in messages:
            leaf = trees.newest_leaf(parents, times)
            if len(set(parents.values())) < len(parents):
                yield r.Event(session, "main_path_guessed", detail="The export names no leaf; the newest is taken.")
        order = [
            (key, r.scoped(session, above) if above else r.ROOT if parents[key] == _NO_PARENT else None, depth)
            for key, above, depth in trees.in_reading_order(parents, times, leaf)
        ]
    else:
        order = [(key, None, 0) for key in _by_time(messages, times)]
        leaf = order[-1][0] if order else None
    for key, parent, depth in order:
        message, scoped_key = messages[key], r.scoped(session, key)
        role = message.get("sender") or message.get("role") or ""
        blocks = _blocks(message, scoped_key, role == "assistant")
        author: r.Author = "assistant" if role == "assistant" else "human" if role in ("human", "user") else "injected"
        if author == "human" and blocks and not common.has_own_words(blocks):
            author, blocks = "injected", common.as_injected(blocks)
        model = chat.get("model") if author == "assistant" else None
        yield r.Message(session, scoped_key, role, author, blocks, times[key], model, parent, False, revision, depth)
    yield r.Session(
        session,
        chat.get("name") or chat.get("title"),
        leaf=leaf and r.scoped(session, leaf),
        started_at=from_iso(chat.get("created_at")),
        revision=revision,
        exists=True,
    )


def _by_time(messages: dict[str, dict[str, Any]], times: dict[str, int | None]) -> list[str]:
    """Old exports are out of order, and a prompt can share its time with its reply: then the prompt is first."""
    if None in times.values():
        return list(messages)
    turns: dict[tuple[int | None, bool], int] = {}
    ranks = {}
    for key, message in messages.items():
        is_reply = (message.get("sender") or message.get("role")) == "assistant"
        turns[times[key], is_reply] = turn = turns.get((times[key], is_reply), 0) + 1
        ranks[key] = (times[key] or 0, turn, is_reply)
    return sorted(messages, key=ranks.__getitem__)


def _blocks(message: dict[str, Any], key: str, from_model: bool) -> list[r.Block]:
    content = message.get("content")
    files = [*as_list(message.get("attachments")), *as_list(message.get("files"))]
    if isinstance(content, dict):  # Claude Design
        files += as_list(content.get("attachments"))
        content = content.get("contentBlocks") or [{"type": "text", "text": content.get("content")}]
    blocks: list[r.Block] = []
    unanswered: list[r.ToolCall] = []
    for part in map(as_dict, as_list(content)):
        blocks += _part(part, f"{key}/{len(blocks)}", unanswered, from_model)
    if not blocks:  # `text` is a lossy rendering of the blocks, so it is read only when there are none.
        blocks += _prose(as_text(message.get("text")), key, from_model)
    attached: dict[Any, r.Attachment] = {}
    for number, file in enumerate(map(as_dict, files)):
        name, text = file.get("file_name") or file.get("name"), file.get("extracted_content") or file.get("content")
        attachment = r.Attachment(as_name(name), as_name(file.get("file_type")), as_text(text) or None)
        if text or all(known.name != name for known in attached.values()):
            attached[number] = attachment
    return [*blocks, *attached.values()]


def _part(part: dict[str, Any], place: str, unanswered: list[r.ToolCall], from_model: bool) -> Iterator[r.Block]:
    kind = part.get("type")
    if kind in ("text", "voice_note"):
        yield from _prose(as_text(part.get("text")), place, from_model)
        if urls := [
            url for c in as_list(part.get("citations")) if (url := as_dict(as_dict(c).get("details")).get("url"))
        ]:
            yield r.Context("\n".join(dict.fromkeys(urls)), "citations")
    elif kind == "thinking":
        yield r.Thinking(as_text(part.get("thinking") or part.get("text")))
    elif kind in ("tool_use", "tool_call"):
        fields = as_dict(part.get("toolCall")) or part
        name, arguments = as_text(fields.get("name")), fields.get("input")
        command = common.command_in(arguments) if "bash" in name else None
        call = r.ToolCall(place, name, arguments, command, common.path_in(arguments))
        if fields.get("id"):
            call.key = r.scoped(place.partition(r.SCOPE_SEPARATOR)[0], fields["id"])
        unanswered.append(call)
        yield call
        if "output" in fields:
            yield r.ToolResult(unanswered.pop().key, as_text(fields["output"]))
    elif kind == "tool_result":
        if part.get("tool_use_id"):
            key = r.scoped(place.partition(r.SCOPE_SEPARATOR)[0], part["tool_use_id"])
        else:
            key = next((call.key for call in unanswered if part.get("name") in (None, call.name)), place)
        unanswered[:] = [call for call in unanswered if call.key != key]
        content = part.get("content")
        if isinstance(content, list):
            fields_of = [[i.get("title"), i.get("url"), i.get("text")] if isinstance(i, dict) else i for i in content]
            content = "\n".join(strings_in(fields_of))
        yield r.ToolResult(key, as_text(content), None if part.get("is_error") is None else bool(part["is_error"]))
    elif kind != "token_budget" and (text := strings_in(part.get("prompt") or part.get("text"))):
        yield r.Context("\n".join(text), as_name(kind))


def _prose(text: str, place: str, from_model: bool) -> Iterator[r.Block]:
    """In 2024, artifacts and the thoughts before them were inline. They become what they were later: calls."""
    at = 0
    for found in _INLINE.finditer(text) if from_model else ():
        if before := text[at : found.start()].strip():
            yield r.Text(before)
        if found[1] == "antThinking":
            yield r.Thinking(found[3].strip())
        else:
            arguments = {**dict(_ATTRIBUTE.findall(found[2])), "content": found[3].strip()}
            yield r.ToolCall(f"{place}/{found.start()}", "artifacts", arguments)
        at = found.end()
    if rest := (text[at:].strip() if at else text):
        yield r.Text(rest)


SOURCE = Source("claude-ai", "claude-ai", VERSION, detect, parse)
