"""Polylogue's browser captures. A capture is one more copy of a chat, and merges with the account's export of it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ...schemas import records as r
from ..times import from_iso
from . import chatgpt, claude_ai, common
from .common import as_dict, as_list, as_name, as_text, prose
from .contract import Head, NoState, Record, Source

VERSION = 1

_ORIGINS = {"claude": "claude-ai", "gemini": "gemini-app", "openai": "chatgpt"}
_AUTHORS: dict[str, r.Author] = {"user": "human", "human": "human", "assistant": "assistant", "tool": "tool"}


def detect(head: Head) -> bool:
    return any(record.get("polylogue_capture_kind") == "browser_llm_session" for record in head.records)


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    capture = msgspec.json.decode(record.data)
    chat, native = capture["session"], as_dict(capture.get("raw_provider_payload"))
    session, turns = as_text(chat["provider_session_id"]), as_list(chat.get("turns"))
    provenance = as_dict(capture.get("provenance"))
    at, provider = from_iso(provenance.get("captured_at")), chat["provider"].lower()
    origin = _ORIGINS.get(provider, provider)
    yield r.Origin(origin)
    if native.get("mapping") or native.get("chat_messages"):
        items = list((chatgpt if "mapping" in native else claude_ai).parse_chat(msgspec.json.encode(native)))
        detail = f"{len(turns)} turns read from the page gave way to the provider's own record of the chat."
        yield r.Event(session, "capture_set_aside", at, detail)
    else:
        items = list(_from_page(origin, session, chat, provenance.get("capture_mode") == "tail", at))
        detail = f"{len(turns)} turns were read from the page. They are set aside where an export has the same chat."
        yield r.Event(session, "capture_of_page", at, detail)
    messages = {item.key.rpartition(r.SCOPE_SEPARATOR)[2]: item for item in items if isinstance(item, r.Message)}
    for name, node in as_dict(native.get("mapping")).items():
        if name in messages:
            messages.setdefault(as_text(as_dict(node.get("message")).get("id")), messages[name])
    for file in as_list(chat.get("attachments")):
        if holder := messages.get(as_text(file.get("message_provider_id"))) or next(reversed(messages.values()), None):
            holder.blocks.append(_attachment(file))
    yield from items


def _from_page(origin: str, session: str, chat: dict[str, Any], is_tail: bool, at: int | None) -> Iterator[r.Item]:
    turns, key_of = as_list(chat.get("turns")), chatgpt.message_key if origin == "chatgpt" else r.scoped
    last, ids = None if is_tail else r.ROOT, [as_text(turn["provider_turn_id"]) for turn in turns]
    for name, turn in zip(ids, turns, strict=True):
        key, role = key_of(session, name), as_text(turn.get("role"))
        blocks = [
            block for n, part in enumerate(as_list(turn.get("blocks"))) for block in _block(session, key, n, part)
        ]
        if not any(isinstance(block, r.Text) for block in blocks):
            blocks[:0] = prose(turn.get("text"))
        blocks += map(_attachment, as_list(turn.get("attachments")))
        parent = key_of(session, turn["parent_turn_id"]) if turn.get("parent_turn_id") else last
        model = as_name(chat.get("model")) if role == "assistant" else None
        author, written = _AUTHORS.get(role, "injected"), from_iso(turn.get("timestamp"))
        yield r.Message(session, key, role, author, blocks, written, model, parent, revision=0)
        last = key
    # With the provider's own ids, the turns merge with an export's, and the later of the two says where the chat ends.
    own_ids = all(common.UUID.fullmatch(name) for name in ids)
    yield r.Session(session, leaf=last, weight=0 if own_ids else -1, revision=at)
    started_at = from_iso(chat.get("created_at"))
    yield r.Session(session, as_name(chat.get("title")), started_at=started_at, weight=-1, revision=at, exists=True)


def _block(session: str, key: str, number: int, part: dict[str, Any]) -> list[r.Block]:
    kind, text = part.get("type"), as_text(part.get("text"))
    call = r.scoped(session, part["tool_id"]) if part.get("tool_id") else f"{key}/{number}"
    if kind == "tool_use":
        return [common.tool_call(call, part.get("tool_name"), part.get("tool_input"))]
    if kind == "tool_result":
        outcome = msgspec.convert([part.get("is_error"), part.get("exit_code")], tuple[bool | None, int | None])
        return [r.ToolResult(call, text, *outcome)]
    return [r.Thinking(text)] if kind in ("thinking", "reasoning") else prose(text)


def _attachment(file: dict[str, Any]) -> r.Attachment:
    data = as_name(file.get("inline_base64") or file.get("content_base64") or file.get("data"))
    name, media_type, text = (as_name(file.get(field)) for field in ("name", "mime_type", "extracted_content"))
    return r.Attachment(name, media_type, text, data=data)


SOURCE = Source("browser-capture", "browser-capture", VERSION, detect, parse)
