"""OpenCode sessions, as rows: each session, then each of its messages followed by that message's parts.

A fork copies messages under new ids and names no parent, so a part is known by its message's time and its content.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from .. import jsontext
from . import common
from .common import as_count, as_dict, as_name, as_text, from_millis, prose
from .contract import Head, Record, Source, Table

VERSION = 1

TABLES = (
    Table("session", ("id",), ("directory", "project_id")),
    Table("message", ("session_id", "id"), ("data",)),
    Table("part", ("session_id", "message_id", "id"), ("data",)),
)
_QUIET = {"step-start", "step-finish", "snapshot"}
_EVENTS = {"patch", "agent", "retry", "compaction", "subtask"}
_OPENING = 16  # A reply grows as it streams, so only its first characters identify it.
_UNTITLED = ("New session - ", "Child session - ")
_REFUSAL = "user rejected permission"


class State(Struct):
    child: str = ""  # The last session, if it is a subagent's.
    message: str = ""
    role: str = ""
    is_summary: bool = False
    model: str | None = None
    at: int | None = None
    scope: str = ""  # What the keys of this message's parts start with.
    seen: dict[str, int] = field(default_factory=dict)
    last: str | None = None  # The entry before. None where each message is a file, and so comes alone.
    depth: int = 1
    revert: tuple[str | None, str | None] = (None, None)  # The message and part from which the user has undone.
    revision: int | None = None


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Its folder also holds login data, logs and git objects."""
    folder = common.tool_home(environment, "XDG_DATA_HOME", home / ".local" / "share") / "opencode"
    return [folder / "opencode.db", *sorted(folder.glob("opencode-*.db")), folder / "storage" / "message"]


def detect(head: Head) -> bool:
    return head.data.startswith(b'{"source":"opencode","table":')


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    row = line["row"]
    data = row.get("data") or {}
    if isinstance(data, str):
        try:
            data = msgspec.json.decode(data)
        except msgspec.DecodeError:  # JavaScript cuts strings in the middle of a character.
            data = msgspec.json.decode(jsontext.mend(data.encode()))
    if line["table"] == "session":
        return _session({**data, **row}, "data" not in row, state)
    return (_message if line["table"] == "message" else _part)(as_text(row["session_id"]), row, data, state)


def _created(row: dict[str, Any], data: dict[str, Any]) -> int | None:
    times = as_dict(data.get("time"))
    return from_millis(times.get("created") or times.get("start") or row.get("time_created"))


def _session(row: dict[str, Any], in_order: bool, state: State) -> Iterator[r.Item]:
    session, parent = as_text(row["id"]), as_name(row.get("parent_id") or row.get("parentID"))
    state.child, title = session if parent else "", as_text(row.get("title"))
    revert, started_at = as_dict(common.json_or_text(row.get("revert"))), _created(row, row)
    state.revert = (as_name(revert.get("messageID")), as_name(revert.get("partID")))
    state.revision = as_count(row.get("time_updated") or as_dict(row.get("time")).get("updated")) * 2 or None
    # The start tells a fork from its original, which has it before the first message.
    start = r.scoped(session, "start")
    state.last, state.depth = r.ROOT if in_order else None, 1
    yield r.Link(session, start, r.ROOT if in_order else None, started_at)
    yield r.Session(
        session,
        None if title.startswith(_UNTITLED) else title,
        as_name(row.get("directory")),
        parent=parent,
        relation="subagent" if parent else None,
        started_at=started_at,
        exists=True,
        revision=state.revision,
        leaf=r.scoped(session, "end"),  # No such entry: it lifts an earlier revert.
    )


def _reverted(session: str, message: str, part: str | None, state: State) -> Iterator[r.Item]:
    """Undone rows stay in the database until the next prompt."""
    if state.last is not None and state.revert == (message, part):
        yield r.Session(
            session, leaf=state.last or r.scoped(session, "start"), revision=state.revision and state.revision + 1
        )


def _message(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    state.message, state.role = as_text(row["id"]), as_text(data["role"])
    state.model, state.at = as_name(data.get("modelID")), _created(row, data)
    state.is_summary = data.get("summary") is True
    # Subagents start side by side, in the same millisecond, and are not forked.
    may_be_copy = state.at and state.child != session
    state.scope, state.seen = f"{state.at}/{state.role}" if may_be_copy else r.scoped(session, state.message), {}
    yield from _reverted(session, state.message, None, state)
    if cwd := as_name(as_dict(data.get("path")).get("cwd")):
        yield r.Session(session, cwd=cwd, weight=-1)
    if error := as_dict(data.get("error")):
        yield r.Event(
            session, "error", state.at, as_text(as_dict(error.get("data")).get("message") or error.get("name"))
        )
    tokens = as_dict(data.get("tokens"))
    fresh, output, reasoning = (as_count(tokens.get(lane)) for lane in ("input", "output", "reasoning"))
    read, written = (as_count(as_dict(tokens.get("cache")).get(lane)) for lane in ("read", "write"))
    # Reasoning is outside the output, unless the total shows that this version counted it inside.
    if tokens.get("total") != fresh + read + written + output:
        output += reasoning
    if fresh or read or written or output:
        key = common.fingerprint(state.scope, state.model, fresh, read, written, output)
        cost = common.as_cost(data.get("cost"))
        yield r.Link(session, key, state.last, state.at)
        yield r.Usage(
            session,
            key,
            key,
            state.model,
            state.at,
            fresh,
            read,
            written,
            0,
            output,
            reasoning,
            reported_cost=cost,
            cost_source="opencode:estimated" if cost else None,
        )


def _part(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    kind = as_text(data["type"])
    role = state.role if row["message_id"] == state.message else ""  # Else the part has lost its message.
    words = as_text(data.get("text") or data.get("url"))[: _OPENING if role == "assistant" else None]
    content = common.numbered(state.seen, kind, data.get("callID"), data.get("tool"), words)
    key = f"{state.scope}/{content}" if role else r.scoped(session, as_text(row["id"]))
    yield from _reverted(session, row["message_id"], row["id"], state)
    started = _created({} if role else row, as_dict(data.get("state")) or data)  # A copy's row has the fork's time.
    at = state.at = max(started or 0, state.at or 0) or None
    blocks, result = list[r.Block](), None
    if kind == "text":
        blocks = prose(data.get("text"))
    elif kind == "reasoning":
        blocks = [r.Thinking(as_text(data["text"]))] if data.get("text") else []
    elif kind == "file":
        file = common.attachment_at(data.get("url"))
        blocks = [r.Attachment(as_name(data.get("filename")) or file.name, as_name(data.get("mime")), data=file.data)]
    elif kind == "tool":
        call = as_dict(data.get("state"))
        blocks, result = [common.tool_call(key, data.get("tool"), call.get("input"))], _result(key, call)
    elif kind not in _QUIET:
        yield r.Event(
            session, kind, at, as_text(data.get("files") or data.get("prompt")) or None, unknown=kind not in _EVENTS
        )
    if not blocks:
        return
    author: r.Author = "assistant" if role == "assistant" else "human"
    if (
        role not in ("user", "assistant")
        or data.get("synthetic")
        or state.is_summary
        or (role == "user" and state.child == session)
    ):
        author = "injected"
    revision = as_count(row.get("time_updated"))
    yield _chained(r.Message(session, key, role, author, blocks, at, state.model, revision=revision), state)
    if result:
        done = from_millis(as_dict(call.get("time")).get("end")) or at
        yield _chained(
            r.Message(session, f"{key}/result", "tool", "tool", [result], done, None, None, True, revision), state
        )


def _chained(message: r.Message, state: State) -> r.Message:
    """Rows that a revert deleted become a side branch. Messages from a file each have no parent, and go by time."""
    if state.last is None:
        message.parent, message.depth = f"before/{message.key}", 1
    else:
        state.depth += 1
        message.parent, message.depth, state.last = state.last, state.depth, message.key
    return message


def _result(key: str, call: dict[str, Any]) -> r.ToolResult | None:
    if call.get("status") not in ("completed", "error"):
        return None
    metadata, text = as_dict(call.get("metadata")), as_text(call.get("error") or call.get("output"))
    code = msgspec.convert(metadata.get("exit"), int | None, strict=False)
    failed = call["status"] == "error"
    return r.ToolResult(
        key, text, failed or bool(code), code, failed and _REFUSAL in text, as_name(metadata.get("sessionId"))
    )


SOURCE = Source("opencode", "opencode", VERSION, detect, parse, State, folders=folders, starts=rb"\n", tables=TABLES)
SOURCES = (SOURCE,)
