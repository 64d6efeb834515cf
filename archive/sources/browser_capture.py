"""Polylogue's browser captures. A capture is one more copy of a chat, and merges with the account's export of it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...schemas import records as r
from ..times import from_iso
from . import common
from .chatgpt import parser as chatgpt
from .claude_ai import parser as claude_ai
from .common import as_dict, as_list, as_name, as_text, prose
from .contract import Head, NoState, Record, Source

VERSION = 2

_ORIGINS = {"claude": "claude-ai", "gemini": "gemini-app", "openai": "chatgpt"}
_AUTHORS: dict[str, r.Author] = {"user": "human", "human": "human", "assistant": "assistant", "tool": "tool"}


def detect(head: Head) -> bool:
    return any(record.get("polylogue_capture_kind") == "browser_llm_session" for record in head.records)


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    capture = msgspec.json.decode(record.data)
    chat = capture["session"]
    session = as_text(chat["provider_session_id"])
    turn_count = len(as_list(chat.get("turns")))
    provenance = as_dict(capture.get("provenance"))
    at = from_iso(provenance.get("captured_at"))
    provider = chat["provider"].lower()
    origin = _ORIGINS.get(provider, provider)
    yield r.Origin(origin)
    payload = as_dict(capture.get("raw_provider_payload"))
    if payload.get("mapping") or payload.get("chat_messages"):
        parse_chat = chatgpt.parse_chat if "mapping" in payload else claude_ai.parse_chat
        items = list(parse_chat(msgspec.json.encode(payload)))
        detail = f"{turn_count} turns read from the page gave way to the provider's own record of the chat."
        yield r.Event(session, "capture_set_aside", at, detail)
    else:
        is_tail = provenance.get("capture_mode") == "tail"
        items = list(_from_page(origin, session, chat, is_tail, at))
        detail = f"{turn_count} turns were read from the page. They are set aside where an export has the same chat."
        yield r.Event(session, "capture_of_page", at, detail)
    _attach(as_list(chat.get("attachments")), items, payload)
    yield from items


def _attach(files: list[Any], items: list[r.Item], payload: dict[str, Any]) -> None:
    """Add each of the chat's files to the message that it names, or else to the last one."""
    messages = {}
    for item in items:
        if isinstance(item, r.Message):
            _, _, name = item.key.rpartition(r.SCOPE_SEPARATOR)
            messages[name] = item
    for name, node in as_dict(payload.get("mapping")).items():
        if name in messages:  # A ChatGPT message may have another id than its node.
            messages.setdefault(as_text(as_dict(node.get("message")).get("id")), messages[name])
    last = next(reversed(messages.values()), None)
    for file in files:
        holder = messages.get(as_text(file.get("message_provider_id")), last)
        if holder:
            holder.blocks.append(_attachment(file))


def _from_page(origin: str, session: str, chat: dict[str, Any], is_tail: bool, at: int | None) -> Iterator[r.Item]:
    """Yield the turns that the extension read from the page. A tail is the end of a chat, without its start."""
    turns = as_list(chat.get("turns"))
    ids = [as_text(turn["provider_turn_id"]) for turn in turns]
    key_of = chatgpt.message_key if origin == "chatgpt" else r.scoped
    last = None if is_tail else r.ROOT
    for name, turn in zip(ids, turns, strict=True):
        key = key_of(session, name)
        role = as_text(turn.get("role"))
        blocks: list[r.Block] = []
        for number, part in enumerate(as_list(turn.get("blocks"))):
            blocks += _block(session, key, number, part)
        if not any(isinstance(block, r.Text) for block in blocks):
            blocks = prose(turn.get("text")) + blocks
        blocks += map(_attachment, as_list(turn.get("attachments")))
        parent = key_of(session, turn["parent_turn_id"]) if turn.get("parent_turn_id") else last
        model = as_name(chat.get("model")) if role == "assistant" else None
        author = _AUTHORS.get(role, "injected")
        written_at = from_iso(turn.get("timestamp"))
        yield r.Message(session, key, role, author, blocks, written_at, model, parent, revision=0)
        last = key
    # With the provider's own ids, the turns merge with an export's, and the later of the two says where the chat ends.
    own_ids = all(common.UUID.fullmatch(name) for name in ids)
    yield r.Session(session, leaf=last, weight=0 if own_ids else -1, revision=at)
    started_at = from_iso(chat.get("created_at"))
    yield r.Session(session, as_name(chat.get("title")), started_at=started_at, weight=-1, revision=at, exists=True)


def _block(session: str, key: str, number: int, part: dict[str, Any]) -> list[r.Block]:
    kind = part.get("type")
    text = as_text(part.get("text"))
    call = r.scoped(session, part["tool_id"]) if part.get("tool_id") else f"{key}/{number}"
    if kind == "tool_use":
        return [common.tool_call(call, part.get("tool_name"), part.get("tool_input"))]
    if kind == "tool_result":
        is_error = msgspec.convert(part.get("is_error"), bool | None)
        exit_code = msgspec.convert(part.get("exit_code"), int | None)
        return [r.ToolResult(call, text, is_error, exit_code)]
    return [r.Thinking(text)] if kind in ("thinking", "reasoning") else prose(text)


def _attachment(file: dict[str, Any]) -> r.Attachment:
    data = as_name(file.get("inline_base64") or file.get("content_base64") or file.get("data"))
    text = as_name(file.get("extracted_content"))
    return r.Attachment(as_name(file.get("name")), as_name(file.get("mime_type")), text, data=data)


SOURCE = Source("browser-capture", "browser-capture", VERSION, detect, parse)
