"""Cursor's agent transcripts, which have no ids, tool results or usage; its workspaces and its plans."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..times import from_datetime, from_iso
from . import common, cursor_text, retellings
from .common import as_dict, as_name, as_text, fingerprint, prose
from .contract import Head, NoState, Record, Source
from .places import agents

VERSION = 5

# Cursor may record a chat in up to three forms. The editor's database is the richest.
_TEXT_RANK = 0
_LINES_RANK = 1
EDITOR_RANK = 2

_TIME_TAG = re.compile(r"<timestamp>([^<>]{1,80})</timestamp>")
_TIME = re.compile(
    r"(?:\w+, )?(?P<month>[A-Z][a-z]{2})\w* (?P<day>\d\d?), (?P<year>\d{4}),? (?:at )?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?\s?(?P<half>[AP]M)?"
    r" \((?:UTC|GMT)(?:(?P<sign>[+-])(?P<zone_hours>\d\d?)(?::(?P<zone_minutes>\d\d))?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Cursor's own text in the user's role, where no <user_query> sets it apart.
_HARNESS_TAGS = (
    "<timestamp>",
    "<system_notification>",
    "<system_reminder>",
    "<user_info>",
    "<attached_files>",
    "<manually_attached_skills>",
    "<dynamic_tools>",
)
# What Cursor asks in a <user_query> of its own when a background task ends.
_HARNESS_QUERIES = (
    "Briefly inform the user about the task result and perform any follow-up actions",
    "Perform any necessary follow-up actions",
)


class State(Struct):
    session: str = ""
    last: str = r.ROOT
    turn: str = ""
    prompts: dict[str, int] = field(default_factory=dict)


def claims(path: PurePosixPath) -> bool:
    return "agent-transcripts" in path.parts and path.suffix == ".jsonl"


def detect(head: Head) -> bool:
    return any(
        line.keys() == {"role", "message"} and isinstance(as_dict(line["message"]).get("content"), list)
        for line in head.records[:2]
    )


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    yield from _items(line, record.path, _LINES_RANK, state)
    if "role" in line:
        # Most lines have no time, so only the file's own order can say that a rewritten end is the newer one.
        yield r.Session(state.session, leaf=state.last)


def detect_text(head: Head) -> bool:
    path = head.path
    return path.suffix == ".txt" and "agent-transcripts" in path.parts and head.opens(b"user:")


def parse_text(record: Record, _: NoState) -> Iterator[r.Item]:
    state = State()
    for role, parts in cursor_text.messages(record.data.decode()):
        yield from _items({"role": role, "message": {"content": parts}}, record.path, _TEXT_RANK, state)
    if state.session:  # The low weight lets a chat that went on in the newer format end there.
        yield r.Session(state.session, leaf=state.last, weight=-1)


def _items(line: dict[str, Any], path: PurePosixPath, rank: int, state: State) -> Iterator[r.Item]:
    is_subagent = path.parent.name == "subagents"
    if not state.session:
        # A file that was renamed no longer has a name of its own, so its first line tells it from its namesakes.
        state.session = path.stem if common.UUID.fullmatch(path.stem) else r.scoped(fingerprint(line), path.stem)
        if is_subagent:
            yield r.Session(state.session, parent=path.parent.parent.name, relation="subagent")
        for folder in path.parents:
            if folder.name == "agent-transcripts":
                yield r.Session(state.session, cwd_of=_project_key(folder.parent))
    if "role" not in line:
        kind = as_text(line["type"])
        detail = ": ".join(as_text(line[name]) for name in ("status", "error") if line.get(name))
        yield r.Event(state.session, kind, detail=as_name(detail), unknown=kind != "turn_ended")
        return
    role = as_text(line["role"])
    content = line["message"]["content"]
    key = r.scoped(state.session, fingerprint(state.last, role, content))
    parts = content if isinstance(content, list) else [{"text": content}]
    blocks = _blocks(parts, role, key)
    author: r.Author = "injected"
    if role == "assistant":
        author = "assistant"
    elif role == "user" and not is_subagent and _is_typed(blocks):
        author = "human"
    at = _time_of(parts) if role == "user" else None
    message = r.Message(state.session, key, role, author, blocks, at, parent=state.last)
    opens_turn = role == "user" and _is_typed(blocks)
    if opens_turn:
        state.turn = retellings.turn_of(message, state.prompts)
    yield message
    yield retellings.note("cursor", message, rank, state.turn, opens_turn)
    state.last = key


def _blocks(parts: list[dict[str, Any]], role: str, key: str) -> list[r.Block]:
    blocks: list[r.Block] = []
    has_query = role == "user" and any("<user_query>" in as_text(part.get("text")) for part in parts)
    for part in parts:
        text = as_text(part.get("text"))
        if part.get("type") == "tool_use":
            blocks.append(common.tool_call(f"{key}/{len(blocks)}", part.get("name"), part.get("input")))
        elif part.get("type") == "thinking":
            blocks.append(r.Thinking(as_text(part.get("thinking")) or text))
        elif part.get("type") == "output":
            blocks.append(r.Context(text, "output"))
        elif role != "user":  # Cursor writes this mark where it leaves out the model's reasoning.
            blocks += prose(text.removesuffix("[REDACTED]").rstrip())
        elif has_query and "<user_query>" not in text and _is_harness_text(text):
            blocks.append(r.Context(text))
        else:
            blocks += common.inside(text, "user_query") or prose(text)
    return blocks


def _is_harness_text(text: str) -> bool:
    text = text.strip()
    return text.startswith(_HARNESS_QUERIES) or (text.startswith(_HARNESS_TAGS) and text.endswith(">"))


def _is_typed(blocks: list[r.Block]) -> bool:
    """Whether the person sent this. A prompt that is only an image has no blocks at all."""
    texts = [block.text for block in blocks if isinstance(block, r.Text)]
    return not texts or not all(map(_is_harness_text, texts))


def _time_of(parts: list[dict[str, Any]]) -> int | None:
    """Read the tag that Cursor puts before a prompt. One inside the prompt is the person's own text."""
    for part in parts:
        before, query, _ = as_text(part.get("text")).partition("<user_query>")
        tags = _TIME_TAG.findall(before) if query or before.lstrip().startswith(_HARNESS_TAGS) else []
        if tags:  # An attached file comes first, and may have such a tag too.
            return _from_written(tags[-1].strip())
        if query:
            break
    return None


def _from_written(written: str) -> int | None:
    """Read a time such as "Thursday, Sep 10, 2026, 1:11 PM (UTC+3)". One without a zone is unknown."""
    found = _TIME.fullmatch(written)
    if not found:
        return from_iso(written) if re.search(r"(?:Z|[+-]\d\d:\d\d)$", written) else None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "PM" else 0)
    offset = timedelta(hours=int(found["zone_hours"] or 0), minutes=int(found["zone_minutes"] or 0))
    try:
        month = _MONTHS.index(found["month"]) + 1
        local = datetime(int(found["year"]), month, int(found["day"]), hour, int(found["minute"]))
        local = local.replace(second=int(found["second"] or 0))
        return from_datetime(local + offset if found["sign"] == "-" else local - offset)
    except (ValueError, OverflowError):
        return None


def _project_key(folder: PurePosixPath) -> str:
    """Name a project by its folder. That name is the workspace's path with dashes, and cannot be turned back."""
    return r.scoped("project", folder.name)


def detect_workspace(head: Head) -> bool:
    return head.path.name == ".workspace-trusted" and head.has("workspacePath")


def parse_workspace(record: Record, _: NoState) -> Iterator[r.Item]:
    marker = msgspec.json.decode(record.data)
    yield r.Session(_project_key(record.path.parent), cwd=as_name(marker["workspacePath"]))


def detect_plan(head: Head) -> bool:
    return head.path.match(".cursor/plans/*.plan.md")


def parse_plan(record: Record, _: NoState) -> Iterator[r.Item]:
    name = record.path.name
    yield from common.markdown_document("plan", name, name.removesuffix(".plan.md"), record.data)


SOURCES = (
    Source("cursor", "cursor", VERSION, detect, parse, State, folders=agents.cursor, claims=claims),
    Source("cursor-text", "cursor", VERSION, detect_text, parse_text, layout="text"),
    Source("cursor-workspace", "cursor", VERSION, detect_workspace, parse_workspace, side_file=True),
    Source("cursor-plan", "cursor", VERSION, detect_plan, parse_plan, layout="text"),
)
