"""Pi sessions, flat (version 1) or as a tree.

Pi gives old entries new random ids when it migrates a file, and a fork copies them. So a message is known by its
times and content, and its id is only a link in the parent chain.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from ...schemas import records as r
from ..times import from_iso
from . import common
from .common import as_count, as_dict, as_name, as_text, prose
from .contract import Head, Record, Source

VERSION = 1

_WORDS = {"compaction": "summary", "branch_summary": "summary", "custom_message": "content"}
_EVENTS = {
    "model_change": "modelId",
    "thinking_level_change": "thinkingLevel",
    "label": "label",
    "custom": "customType",
}
_HEADER_KEYS = {"type", "id", "timestamp", "cwd"}
_EXIT_CODE = r"Command exited with code (-?\d{1,9})\s*$"


class State(Struct):
    session: str = ""
    reply: str = ""  # Some providers number their tool calls afresh in each reply.


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [common.tool_home(environment, "PI_CODING_AGENT_DIR", home / ".pi" / "agent") / "sessions"]


def claims(path: PurePosixPath) -> bool:
    return path.match(".pi/agent/sessions/*/*.jsonl")


def detect(head: Head) -> bool:
    return any(line.get("type") == "session" and line.keys() >= _HEADER_KEYS for line in head.records)


def _session_of(file: str) -> str:
    return ids[-1] if (ids := common.UUID.findall(file)) else PurePosixPath(file).stem


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    kind, at = as_text(line["type"]), from_iso(line.get("timestamp"))
    if kind == "session":
        state.session, source = as_text(line["id"]), as_name(line.get("parentSession") or line.get("branchedFrom"))
        cwd, parent = as_name(line.get("cwd")), source and _session_of(source)
        yield r.Session(
            state.session, cwd=cwd, parent=parent, relation="fork" if parent else None, started_at=at, exists=True
        )
        return
    session = state.session = state.session or _session_of(record.path.name)
    entry = r.scoped(session, line["id"]) if line.get("id") else None
    parent = r.scoped(session, line["parentId"]) if line.get("parentId") else r.ROOT if entry else None
    if kind == "message" or kind in _WORDS:
        body = line["message"] if kind == "message" else {"role": kind, "content": line.get(_WORDS[kind])}
        known_by = (body.get("timestamp"), body.get("toolCallId"), body.get("command"), body.get("content"))
        key = common.fingerprint(at or session, msgspec.json.encode(known_by, order="sorted"))
        yield from _message(
            body, r.Message(session, key, as_text(body["role"]), "injected", [], at, None, parent), state
        )
        parent = key
    elif kind == "session_info":
        yield r.Session(session, as_name(line.get("name")))
    else:
        yield r.Event(session, kind, at, as_name(line.get(_EVENTS.get(kind))), unknown=kind not in _EVENTS)
    if entry:
        yield r.Link(session, entry, parent, at)


def _message(body: dict[str, Any], message: r.Message, state: State) -> Iterator[r.Item]:
    session, key, at = message.session, message.key, message.at
    message.blocks = _blocks(body.get("content"), key)
    if message.role == "user":
        message.author = "human"
    elif message.role == "assistant":
        message.author, message.model, state.reply = "assistant", as_name(body.get("model")), key
    elif message.role == "toolResult":
        text = "\n".join(block.text for block in message.blocks if isinstance(block, r.Text))
        failed = bool(body["isError"]) if "isError" in body else None
        code = common.exit_code_in(text, _EXIT_CODE) if failed else None
        result = r.ToolResult(f"{state.reply}/{body.get('toolCallId')}", text, failed, code)
        message.author, message.glued = "tool", True
        message.blocks = [result, *(block for block in message.blocks if isinstance(block, r.Attachment))]
    elif message.role == "bashExecution":  # The user ran it, with a leading "!".
        command, code = as_text(body.get("command")), msgspec.convert(body.get("exitCode"), int | None, strict=False)
        result = r.ToolResult(key, as_text(body.get("output")), None if code is None else code != 0, code)
        message.author, message.blocks = "tool", [r.ToolCall(key, "user_bash", {"command": command}, command), result]
    yield message if message.blocks else r.Link(session, key, message.parent, at, glued=False)
    if body.get("errorMessage"):
        yield r.Event(session, as_name(body.get("stopReason")) or "error", at, as_text(body["errorMessage"]))
    used = as_dict(body.get("usage"))
    fresh, read, written, output = (as_count(used.get(lane)) for lane in ("input", "cacheRead", "cacheWrite", "output"))
    if fresh or read or written or output:
        cost = common.as_cost(as_dict(used.get("cost")).get("total"))
        yield r.Usage(
            session,
            key,
            key,
            message.model,
            at,
            fresh,
            read,
            written,
            output=output,
            reported_cost=cost,
            cost_source="pi:estimated" if cost else None,
        )


def _blocks(content: Any, key: str) -> list[r.Block]:
    if not isinstance(content, list):
        return prose(content)
    blocks: list[r.Block] = []
    for part in content:
        if part["type"] == "toolCall":
            blocks.append(common.tool_call(f"{key}/{part.get('id')}", part.get("name"), part.get("arguments")))
        elif part["type"] == "image":
            blocks.append(r.Attachment(media_type=as_name(part.get("mimeType")), data=as_name(part.get("data"))))
        else:
            blocks += [r.Thinking(as_text(part["thinking"]))] if part.get("thinking") else prose(part.get("text"))
    return blocks


SOURCE = Source("pi", "pi", VERSION, detect, parse, State, folders=folders, claims=claims)
SOURCES = (SOURCE,)
