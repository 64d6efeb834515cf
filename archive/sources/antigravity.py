"""Antigravity: Markdown exports, the same inside JSON, and the readable logs of its agent.

An export has no ids, so in all three a prompt or an answer is known by its words.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..times import from_iso
from . import common
from .common import as_count, as_dict, as_list, as_name, as_text, fingerprint, prose
from .contract import Head, NoState, Record, Source

VERSION = 1

_SECTION = r"(?m)^### (User Input|Planner Response)[ \t]*$"
_ACTIVITY = (
    r"(?m)^\*((?:Viewed|Listed|Edited|Searched|Grep searched|Checked|Read|Running|Updated todo) .*(?=\*[ \t]*$)"
    r"|User (?:accepted|rejected) the command `(?:[^\n]|\n(?![*#])){0,20000}?`)\*[ \t]*$"
)
_EXIT_CODE = r"(?m)^\s*(?:The command failed with exit code:|(?:The c|C)ommand exited with code) (-?\d{1,9})"
_INJECTED = {"SYSTEM_MESSAGE", "EPHEMERAL_MESSAGE", "CONVERSATION_HISTORY", "CHECKPOINT", "KNOWLEDGE_ARTIFACTS"}
_KNOWN_BY = 200  # A log may cut a long text short.


class State(Struct):
    seen: dict[str, int] = field(default_factory=dict)
    open_calls: list[tuple[str, bool]] = field(default_factory=list)  # Each with whether it runs a command.
    last: str = r.ROOT


def _key(session: str, seen: dict[str, int], role: str, blocks: list[r.Block]) -> str:
    words = " ".join(block.text[: _KNOWN_BY * 4] for block in blocks if isinstance(block, r.Text))
    return r.scoped(session, common.numbered(seen, role, " ".join(words.split())[:_KNOWN_BY]))


def _export(session: str | None, markdown: str, title: str | None, revision: int | None) -> Iterator[r.Item]:
    before, *sections = re.split(_SECTION, re.sub(r"\r\n?", "\n", markdown))
    session = session or fingerprint(*(section.strip() for section in sections[:4]))
    seen: dict[str, int] = {}
    activity = re.findall(_ACTIVITY, before)
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        blocks, activity = prose(re.sub(_ACTIVITY + r"\n*", "", body).strip()), activity + re.findall(_ACTIVITY, body)
        role = "user" if heading == "User Input" else "assistant"
        if blocks:
            yield r.Message(
                session, _key(session, seen, role, blocks), role, "human" if role == "user" else "assistant", blocks
            )
        if activity:
            blocks, activity = prose("\n".join(activity)), []
            yield r.Message(session, _key(session, seen, "tool", blocks), "tool", "tool", blocks, glued=True)
    yield r.Session(session, title, revision=revision, exists=True)


def detect_markdown(head: Head) -> bool:
    """The export of a long chat may start part way through, with an answer."""
    return head.opens(b"# Chat Conversation") and bool(
        re.search(rb"[\r\n]### (User Input|Planner Response)", head.data)
    )


def parse_markdown(record: Record, _: NoState) -> Iterator[r.Item]:
    return _export(None, record.data.decode(), record.path.stem, None)


def detect_json(head: Head) -> bool:
    return head.has("cascadeId", "markdown")


def parse_json(record: Record, _: NoState) -> Iterator[r.Item]:
    chat = msgspec.json.decode(record.data)
    session, changed = as_text(chat["cascadeId"]), from_iso(chat.get("lastModifiedTime"))
    yield from _export(session, chat["markdown"], as_name(chat.get("title")), changed)


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [home / ".gemini" / name / "brain" for name in ("antigravity", "antigravity-cli", "antigravity-ide")]


def claims(path: PurePosixPath) -> bool:
    return path.match(".system_generated/logs/transcript*.jsonl")


def detect_log(head: Head) -> bool:
    return head.has("step_index", "source", "type", "status")


def parse_log(record: Record, state: State) -> Iterator[r.Item]:
    for item in _step(msgspec.json.decode(record.data), record.path, state):
        if isinstance(item, r.Message):  # With a depth, the log's order wins over that of an export, which lacks steps.
            item.parent, item.depth, state.last = state.last, 1, item.key
        yield item


def _step(step: dict[str, Any], path: PurePosixPath, state: State) -> Iterator[r.Item]:
    session = path.parts[-4] if ".system_generated" in path.parts[-3:-2] else r.scoped(path.parent.name, path.stem)
    kind, at, text = as_text(step["type"]), from_iso(step.get("created_at")), as_text(step.get("content"))
    key = r.scoped(session, f"{step['step_index']}@{at}")  # After a revert, the numbers are used again.
    if kind == "USER_INPUT":
        blocks = common.inside(text, "USER_REQUEST") or prose(text)
        author: r.Author = "human" if step.get("source") == "USER_EXPLICIT" else "injected"
        yield r.Message(session, _key(session, state.seen, "user", blocks), "user", author, blocks, at)
    elif kind == "PLANNER_RESPONSE":
        yield from _reply(session, key, step, at, state)
    elif kind == "ERROR_MESSAGE":
        yield r.Event(session, "error", at, as_text(step.get("error")) or text)
    elif kind not in _INJECTED and state.open_calls:  # Results have no ids, and come in the order of their calls.
        call, is_command = state.open_calls.pop(0)
        said = re.search(_EXIT_CODE, text[:400]) if is_command else None
        code = (
            int(said[1]) if said else 0 if is_command and "The command completed successfully" in text[:400] else None
        )
        failed = True if code or step.get("status") == "ERROR" else False if step.get("status") == "DONE" else None
        yield r.Message(session, key, "tool", "tool", [r.ToolResult(call, text, failed, code)], at, glued=True)
    else:
        yield from [r.Message(session, key, kind.lower(), "injected", prose(text), at, glued=True)] if text else ()
        yield from [r.Event(session, kind, at, unknown=True)] if kind not in _INJECTED else ()


def _reply(session: str, key: str, step: dict[str, Any], at: int | None, state: State) -> Iterator[r.Item]:
    blocks, model = prose(step.get("content")), as_name(step.get("model"))
    message = _key(session, state.seen, "assistant", blocks) if blocks else key
    blocks[:0] = [r.Thinking(as_text(step["thinking"]))] if step.get("thinking") else []
    state.open_calls = []
    for number, made in enumerate(as_list(step.get("tool_calls"))):
        arguments = {name: _unquoted(value) for name, value in as_dict(made.get("args")).items()}
        call = common.tool_call(f"{key}/{number}", made.get("name"), arguments)
        call.command = as_name(arguments.get("CommandLine"))
        state.open_calls.append((call.key, call.command is not None))
        blocks.append(call)
    if blocks:
        yield r.Message(session, message, "assistant", "assistant", blocks, at, model)
    fresh, read, output = (as_count(step.get(f"{lane}_tokens")) for lane in ("input", "cache_read", "output"))
    if fresh or read or output:
        yield r.Usage(session, key, message, model, at, fresh, read, output=output)


def _unquoted(value: Any) -> Any:
    """The shorter log writes each argument as JSON inside a string."""
    try:
        return msgspec.json.decode(value, type=str) if isinstance(value, str) and value.startswith('"') else value
    except msgspec.DecodeError:
        return value


MARKDOWN = Source("antigravity-markdown", "antigravity", VERSION, detect_markdown, parse_markdown, layout="text")
JSON = Source("antigravity-json", "antigravity", VERSION, detect_json, parse_json)
LOG = Source("antigravity-log", "antigravity", VERSION, detect_log, parse_log, State, folders=folders, claims=claims)
