"""Mistral Vibe 3's store: `unified/<id>/` has the history that the screen shows, in arrays under `chunks/`.

The tool writes the last array anew after each turn, under another name, and a fork copies entries with their ids.
Its other arrays and its journal repeat the conversation beside its settings, so they are not copied.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ....schemas import records as r
from ...texts import strings_in
from ...times import from_iso
from .. import common
from ..common import as_dict, as_list, as_name, as_text, prose
from ..contract import Head, NoState, Record, Source
from ..shapes import turns

Fields = dict[str, Any]

VERSION = 1
_EVENTS = ("callback", "checkpoint", "notice")
_IS_ERROR = {"completed": False, "failed": True, "cancelled": True, "skipped": True}
_SESSION_FIELDS = ("id", "parentSessionId", "title", "createdAt", "updatedAt", "tokenUsage")
_META_FIELDS = ("session_id", "start_time", "title", "git_branch")


class State(Struct):
    last: str | None = None  # Each entry names the one before, so that what was rewound becomes a side branch.


def detect(head: Head) -> bool:
    return head.path.match("unified/*/chunks/*.json") and head.has("id", "type", "createdAt", "generationStatus")


def parse(record: Record, state: State) -> Iterator[r.Item]:
    return _entry(msgspec.json.decode(record.data), record.path.parent.parent.name, state)


def _entry(entry: Fields, session: str, state: State) -> Iterator[r.Item]:
    kind = as_text(entry["type"])
    at = common.from_millis(entry["createdAt"])
    key = common.fingerprint(entry["id"], at or session)
    message = r.Message(session, key, "assistant", "assistant", [], at, parent=state.last)
    state.last = key
    if kind == "message":
        message.role = as_text(entry["role"])
        # The source is also "harness" for history that was imported from the older store, where it counts.
        message.author = "injected" if entry.get("source") == "harness" else turns.author_of(message.role)
        message.blocks = [block for part in entry["content"] for block in _part(part)]
    elif kind == "reasoning":
        message.blocks = [r.Thinking(as_text(entry["text"]))] if entry["text"] else []
    elif kind == "effect":
        yield from _effect(entry, message)
        return
    elif kind == "agent_result":
        message.author = "injected"
        message.blocks = prose(entry.get("output") or entry.get("message"))
    else:
        detail = as_name(entry.get("message") or entry.get("title"))
        yield r.Event(session, kind, at, detail, key, message.parent, unknown=kind not in _EVENTS)
        return
    yield from turns.rows(message)


def _part(part: Fields) -> list[r.Block]:
    if part["type"] == "text":
        return prose(part.get("text"))
    file = as_dict(part.get("attachment") or part.get("resource")) or part
    name = as_name(file.get("alias") or file.get("name") or file.get("uri"))
    if name and name.startswith("data:"):
        return [common.attachment_at(name)]
    return [r.Attachment(name, as_name(file.get("mimeType") or file.get("mediaType")), as_name(file.get("text")))]


def _effect(entry: Fields, message: r.Message) -> Iterator[r.Item]:
    """Yield a call, and its result once it has ended."""
    detail = entry["detail"]
    name = as_text(detail["toolName"]).removeprefix("file_system.")
    message.blocks = [common.tool_call(message.key, name, detail.get("input"))]
    yield message
    child = as_name(detail.get("childSessionId"))
    if child:
        yield r.Session(child, agent=as_name(detail.get("agentName")), relation="subagent", weight=1)
    outcome = entry["state"]
    status = as_text(outcome["status"])
    if status not in _IS_ERROR:
        return
    output = as_dict(outcome.get("output"))
    fields = as_dict(output.get("structured_content") or output.get("structuredContent"))
    said = outcome.get("outputText") or fields or [as_dict(part).get("text") for part in as_list(output.get("content"))]
    text = "\n".join(strings_in([said, as_dict(outcome.get("error")).get("message"), outcome.get("reason")]))
    result = r.ToolResult(message.key, text, _IS_ERROR[status], refused=status == "skipped", child=child)
    turns.set_exit_code(result, fields.get("returncode"))
    at = common.from_millis(entry.get("updatedAt"))
    yield r.Message(
        message.session, f"{message.key}/result", "tool", "tool", [result], at, parent=message.key, glued=True
    )


def detect_snapshot(head: Head) -> bool:
    in_place = head.path.match("unified/*/generations/[0-9]*/projection-state.json")
    return in_place and head.has("projection_state_version", "snapshot")


def snapshot_excerpt(projection: Fields) -> list[Fields]:
    snapshot = projection["snapshot"]
    kept = {
        "session": {name: snapshot["session"].get(name) for name in _SESSION_FIELDS},
        "history": {"entries": as_list(as_dict(snapshot.get("history")).get("entries"))},
    }
    return [{"projection_state_version": projection["projection_state_version"], "snapshot": kept}]


def parse_snapshot(record: Record, state: State) -> Iterator[r.Item]:
    """Read a session's title and totals. In the store's first releases, the history is here too."""
    snapshot = msgspec.json.decode(record.data)["snapshot"]
    about = snapshot["session"]
    session = as_text(about["id"])
    at = common.from_millis(about.get("createdAt"))
    parent = as_name(about.get("parentSessionId"))
    revision = common.from_millis(about.get("updatedAt"))
    yield r.Session(session, as_name(about.get("title")), parent=parent, started_at=at, revision=revision)
    counts = as_dict(about.get("tokenUsage"))
    yield from turns.usage(
        r.Link(session, session, at=at),
        input=counts.get("inputTokens"),
        output=counts.get("outputTokens"),
        cache_read=counts.get("cachedInputTokens"),
        input_includes_cache=True,
        anchor=None,
    )
    for entry in snapshot["history"]["entries"]:
        yield from _entry(entry, session, state)


def detect_meta(head: Head) -> bool:
    return head.path.match("unified/*/meta.json") and head.has("session_id", "start_time", "environment")


def meta_excerpt(meta: Fields) -> list[Fields]:
    config = as_dict(meta.get("config"))
    kept = {name: meta.get(name) for name in _META_FIELDS}
    kept["environment"] = {"working_directory": as_dict(meta["environment"]).get("working_directory")}
    kept["config"] = {"model_name": config.get("model_name") or config.get("active_model")}
    return [kept]


def parse_meta(record: Record, _: NoState) -> Iterator[r.Item]:
    meta = msgspec.json.decode(record.data)
    session = as_text(meta["session_id"])
    cwd = as_name(meta["environment"].get("working_directory"))
    branch = as_name(meta.get("git_branch"))
    yield r.Session(session, as_name(meta.get("title")), cwd, branch, started_at=from_iso(meta["start_time"]), weight=1)
    model = as_name(meta["config"].get("model_name"))
    # This merges with the totals, which name no model. A session that was opened and never used has no title.
    if model and meta.get("title"):
        yield r.Usage(session, session, anchor=None, model=model, at=None)


SOURCES = (
    Source("mistral-vibe-history", "mistral-vibe", VERSION, detect, parse, State),
    Source(
        "mistral-vibe-snapshot",
        "mistral-vibe",
        VERSION,
        detect_snapshot,
        parse_snapshot,
        State,
        side_file=True,
        excerpt=snapshot_excerpt,
    ),
    Source(
        "mistral-vibe-store-meta",
        "mistral-vibe",
        VERSION,
        detect_meta,
        parse_meta,
        side_file=True,
        excerpt=meta_excerpt,
    ),
)
