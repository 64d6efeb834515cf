"""OpenCode sessions, as rows: each session, then each of its messages followed by that message's parts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from threadkeep.archive.parse import jsontext
from threadkeep.archive.sources import common
from threadkeep.archive.sources.common import as_count, as_dict, as_name, as_text, from_millis, prose
from threadkeep.archive.sources.contract import Head, Record, Source, Table
from threadkeep.schemas import records as r

VERSION = 1

TABLES = (
    Table("session", ("id",), ("directory", "project_id")),
    Table("message", ("session_id", "id"), ("data",)),
    Table("part", ("session_id", "message_id", "id"), ("data",)),
)
_QUIET = {"step-start", "step-finish", "snapshot"}
_EVENTS = {"patch", "agent", "retry", "compaction", "subtask"}
_UNTITLED = ("New session - ", "Child session - ")
_REFUSAL = "user rejected permission"


class State(Struct):
    child: str = ""  # The last session, if it is a subagent's.
    message: str = ""
    role: str = ""
    is_summary: bool = False
    model: str | None = None
    at: int | None = None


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
        return _session({**data, **row}, state)
    return (_message if line["table"] == "message" else _part)(as_text(row["session_id"]), row, data, state)


def _created(row: dict[str, Any], data: dict[str, Any]) -> int | None:
    times = as_dict(data.get("time"))
    return from_millis(times.get("created") or times.get("start") or row.get("time_created"))


def _session(row: dict[str, Any], state: State) -> Iterator[r.Item]:
    session, parent = as_text(row["id"]), as_name(row.get("parent_id") or row.get("parentID"))
    state.child, title = session if parent else "", as_text(row.get("title"))
    yield r.Session(
        session, None if title.startswith(_UNTITLED) else title, as_name(row.get("directory")), parent=parent,
        relation="subagent" if parent else None, started_at=_created(row, row), exists=True,
        revision=as_count(row.get("time_updated") or as_dict(row.get("time")).get("updated")),
    )  # fmt: skip


def _message(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    state.message, state.role = as_text(row["id"]), as_text(data["role"])
    state.model, state.at = as_name(data.get("modelID")), _created(row, data)
    state.is_summary = data.get("summary") is True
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
        # A fork copies messages under new ids, with their times and tokens.
        key = common.fingerprint(state.at or state.message, state.model, fresh, read, written, output)
        cost, anchor = common.as_cost(data.get("cost")), r.scoped(session, state.message)
        yield r.Usage(
            session, key, anchor, state.model, state.at, fresh, read, written, 0, output, reasoning,
            reported_cost=cost, cost_source="opencode:estimated" if cost else None,
        )  # fmt: skip


def _part(session: str, row: dict[str, Any], data: dict[str, Any], state: State) -> Iterator[r.Item]:
    kind, key = as_text(data["type"]), r.scoped(session, f"{row['message_id']}/{row['id']}")
    role = state.role if row["message_id"] == state.message else ""  # Else the part has lost its message.
    started = _created(row, as_dict(data.get("state")) or data)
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
    if not role or data.get("synthetic") or state.is_summary or (role == "user" and state.child == session):
        author = "injected"
    # Messages can come from a file each, in any order. With a depth and a parent that is nowhere, they go by time.
    parent, revision = f"before/{key}", as_count(row.get("time_updated"))
    yield r.Message(session, key, role, author, blocks, at, state.model, parent, False, revision, 1)
    if result:
        done = from_millis(as_dict(call.get("time")).get("end")) or at
        yield r.Message(session, f"{key}/result", "tool", "tool", [result], done, None, parent, True, revision, 1)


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
