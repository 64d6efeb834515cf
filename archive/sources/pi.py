"""Pi sessions, flat (version 1) or as a tree.

Pi gives old entries new random ids when it migrates a file, and a fork copies them. So a message is known by its
times and content, and its id is only a link in the parent chain.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import msgspec
from msgspec import Struct

from ...schemas import records as r
from ..times import from_iso
from . import common
from .common import as_dict, as_list, as_name, as_text, prose
from .contract import Head, Record, Source
from .places import agents
from .places.terminal_agents import OPENCLAW_HOMES
from .shapes import turns

VERSION = 3

# Entries that the harness wrote into the conversation, each with the field that holds its words.
_WORDS_FIELD = {"compaction": "summary", "branch_summary": "summary", "custom_message": "content"}
# Entries that become events, each with the field that holds its detail.
_DETAIL_FIELD = {
    "model_change": "modelId",
    "thinking_level_change": "thinkingLevel",
    "label": "label",
    "custom": "customType",
    "context_edit": "targetId",
    "usage": "kind",
}
_HEADER_KEYS = {"type", "id", "timestamp", "cwd"}
_EXIT_CODE = r"Command exited with code (-?\d{1,9})\s*$"
_SKILL_OPENING = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n')
_NESTED_CALL_FAILED = {"ok": False, "error": True}


class State(Struct):
    session: str = ""
    reply: str = ""  # The last reply's key. Some providers number their tool calls afresh in each reply.
    model: str | None = None  # The model in use, which also writes the summaries.
    provider: str | None = None
    effort: str | None = None


def claims(path: PurePosixPath) -> bool:
    return path.match(".pi/agent/sessions/*/*.jsonl")


def detect(head: Head) -> bool:
    return has_header(head) and not is_in_openclaw(head.path)


def is_in_openclaw(path: PurePosixPath) -> bool:
    """Whether the file lies where OpenClaw keeps its sessions. It is built on Pi, and writes the same lines."""
    is_in_its_home = any(part.startswith(OPENCLAW_HOMES) for part in path.parent.parts)
    return is_in_its_home or path.match("agents/*/sessions/*")


def has_header(head: Head) -> bool:
    return any(line.get("type") == "session" and line.keys() >= _HEADER_KEYS for line in head.records)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    return parse_entry(msgspec.json.decode(record.data), record.path.name, state)


def parse_entry(line: dict[str, Any], file_name: str, state: State) -> Iterator[r.Item]:
    kind = as_text(line["type"])
    at = from_iso(line.get("timestamp"))
    if kind == "session":
        yield _header(line, at, state)
        return
    state.session = state.session or _session_in_name(file_name)
    session = state.session
    parent = _parent_of(line, session)
    if kind == "message" or kind in _WORDS_FIELD:
        body = _body(kind, line)
        key = _content_key(body, at or session)
        message = r.Message(session, key, as_text(body["role"]), "injected", [], at, parent=parent)
        yield from _message(body, message, state)
        parent = key
    elif kind == "session_info":
        yield r.Session(session, as_name(line.get("name")))
    else:
        detail = as_name(line.get(_DETAIL_FIELD.get(kind, "")))
        yield r.Event(session, kind, at, detail, unknown=kind not in _DETAIL_FIELD)
    if kind == "model_change":
        state.model = as_name(line.get("modelId"))
        state.provider = as_name(line.get("provider"))
    elif kind == "thinking_level_change":
        state.effort = as_name(line.get("thinkingLevel"))
    elif kind == "usage":
        counts = msgspec.json.encode(line.get("usage"), order="sorted")
        key = common.fingerprint(at or session, line.get("kind"), line.get("model"), counts)
        yield r.Link(session, key, parent, at)
        yield from _usage(line, session, key, at, as_name(line.get("model")), as_name(line.get("provider")))
        parent = key
    if line.get("id"):
        yield r.Link(session, r.scoped(session, line["id"]), parent, at)


def _header(line: dict[str, Any], at: int | None, state: State) -> r.Session:
    state.session = as_text(line["id"])
    session = r.Session(state.session, cwd=as_name(line.get("cwd")), started_at=at, exists=True)
    if original := as_name(line.get("parentSession") or line.get("branchedFrom")):
        name = PureWindowsPath(original).name  # It splits at both kinds of slash.
        # The name is "<time>_<id>.jsonl", and a caller may have chosen an id that is no UUID.
        session.parent = _session_in_name(name.split("Z_", 1)[-1])
        session.relation = "fork"
    return session


def _session_in_name(file_name: str) -> str:
    ids = common.UUID.findall(file_name)
    return ids[-1] if ids else PurePosixPath(file_name).stem


def _parent_of(line: dict[str, Any], session: str) -> str | None:
    if line.get("parentId"):
        return r.scoped(session, line["parentId"])
    return r.ROOT if line.get("id") else None


def _body(kind: str, line: dict[str, Any]) -> Any:
    """Returns the entry's message. A summary or an extension's text is given the same shape."""
    if kind == "message":
        return line["message"]
    return {
        "role": kind,
        "content": line.get(_WORDS_FIELD[kind]),
        "usage": line.get("usage"),
        "fromHook": line.get("fromHook"),
    }


def _content_key(body: dict[str, Any], scope: int | str) -> str:
    known_by = [body.get(name) for name in ("timestamp", "toolCallId", "command", "content")]
    return common.fingerprint(scope, msgspec.json.encode(known_by, order="sorted"))


def _message(body: dict[str, Any], message: r.Message, state: State) -> Iterator[r.Item]:
    session = message.session
    message.blocks = _blocks(body.get("content") or body.get("summary"), message.key)
    if message.role == "user":
        yield from _prompt(message)
        return
    if message.role == "assistant":
        message.author = "assistant"
        message.model = as_name(body.get("model"))
        state.reply = message.key
        state.model = message.model
        state.provider = as_name(body.get("provider"))
    elif message.role == "toolResult":
        message.author = "tool"
        message.glued = True
        message.blocks = _result(body, message.blocks, f"{state.reply}/{body.get('toolCallId')}")
    elif message.role == "bashExecution":
        message.author = "tool"
        message.blocks = _user_command(body, message.key)
    elif message.role == "system":
        sections = as_dict(body.get("sections"))
        message.blocks += [r.Context(as_text(text), name) for name, text in sections.items() if text]
    if message.blocks:
        yield message
    else:
        yield r.Link(session, message.key, message.parent, message.at, glued=False)
    if body.get("errorMessage"):
        reason = as_name(body.get("stopReason")) or "error"
        yield r.Event(session, reason, message.at, as_text(body["errorMessage"]))
    model, provider = _billed_model(body, state)
    for usage in _usage(body, session, message.key, message.at, model, provider):
        usage.effort = state.effort
        yield usage


def _prompt(message: r.Message) -> Iterator[r.Item]:
    """Yields a user's message. Pi expands `/skill:name words` in place, and only that command is the person's."""
    if not message.blocks:
        yield r.Link(message.session, message.key, message.parent, message.at, glued=False)
        return
    first = message.blocks[0]
    text = first.text if isinstance(first, r.Text) else ""
    skill = _SKILL_OPENING.match(text)
    _, closed, words = text.partition("\n</skill>")
    if skill and closed:
        key = f"{message.key}/typed"
        typed = prose(f"/skill:{skill[1]} {words.strip()}".strip())
        yield r.Message(message.session, key, "user", "human", typed, message.at, parent=message.parent)
        message.parent = key
    else:
        message.author = "human"
    yield message


def _result(body: dict[str, Any], content: list[r.Block], key: str) -> list[r.Block]:
    failed = bool(body["isError"]) if "isError" in body else None
    blocks = turns.result(key, content, failed)
    for result in turns.results_in(blocks):
        result.exit_code = common.exit_code_in(result.text, _EXIT_CODE) if failed else None
    # The calls that this tool made to other tools. Pi keeps their outcomes, but not their output.
    for call in as_list(as_dict(body.get("nestedCalls")).get("calls")):
        nested_key = f"{key}/{call.get('id')}"
        blocks.append(common.tool_call(nested_key, call.get("name"), call.get("arguments")))
        if call.get("status") in _NESTED_CALL_FAILED:
            error = as_text(call.get("error"))
            exit_code = common.exit_code_in(error, _EXIT_CODE)
            blocks.append(r.ToolResult(nested_key, error, _NESTED_CALL_FAILED[call["status"]], exit_code))
    return blocks


def _user_command(body: dict[str, Any], key: str) -> list[r.Block]:
    """Returns the call and result of a command that the user ran with a leading "!"."""
    command = as_text(body.get("command"))
    exit_code = msgspec.convert(body.get("exitCode"), int | None, strict=False)
    failed = None if exit_code is None else exit_code != 0
    return [
        r.ToolCall(key, "user_bash", {"command": command}, command),
        r.ToolResult(key, as_text(body.get("output")), failed, exit_code),
    ]


def _billed_model(body: dict[str, Any], state: State) -> tuple[str | None, str | None]:
    """Returns the model and provider of a message's usage. A tool or an extension may have used any."""
    if body["role"] == "toolResult" or body.get("fromHook"):
        return None, None
    if state.model and state.model.endswith("free"):  # The provider's name for it may leave that out.
        return state.model, state.provider
    return as_name(body.get("responseModel")) or state.model, state.provider


def _usage(
    holder: dict[str, Any], session: str, key: str, at: int | None, model: str | None, provider: str | None
) -> Iterator[r.Usage]:
    used = as_dict(holder.get("usage"))
    if not used:
        return
    cost = common.as_cost(as_dict(used.get("cost")).get("total"))
    billed = turns.usage(
        r.Link(session, key, at=at),
        input=used.get("input"),
        output=used.get("output"),
        cache_read=used.get("cacheRead"),
        cache_write=used.get("cacheWrite"),
        cache_write_1h=used.get("cacheWrite1h"),
        reasoning=(used["reasoning"] or 0) if "reasoning" in used else None,
        model=model,
        provider=provider,
    )
    for usage in billed:
        usage.reported_cost = cost
        usage.cost_source = "pi:estimated" if cost else None
        yield usage


def _blocks(content: Any, key: str) -> list[r.Block]:
    if not isinstance(content, list):
        return prose(content)
    blocks: list[r.Block] = []
    for part in content:
        if part["type"] == "toolCall":
            blocks.append(common.tool_call(f"{key}/{part.get('id')}", part.get("name"), part.get("arguments")))
        elif part["type"] == "image":
            blocks.append(r.Attachment(media_type=as_name(part.get("mimeType")), data=as_name(part.get("data"))))
        elif part.get("thinking"):
            blocks.append(r.Thinking(as_text(part["thinking"])))
        else:
            blocks += prose(part.get("text"))
    return blocks


SOURCE = Source("pi", "pi", VERSION, detect, parse, State, folders=agents.pi, claims=claims)
SOURCES = (SOURCE,)
