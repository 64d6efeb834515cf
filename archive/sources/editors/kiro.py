"""Kiro: the terminal agent's log, and the log that the editor and the terminal agent share from version 1.

Each has a file beside it that describes the session. The editor's older chats are in Continue's format.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso, from_seconds
from .. import common
from ..common import as_dict, as_list, as_name, as_text, fingerprint, prose
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..shapes import turns
from .chain import Chain

VERSION = 1

_ROLES = {"Prompt": "user", "AssistantMessage": "assistant", "ToolResults": "tool"}
_SHELLS = ("shell", "execute_bash", "execute_cmd", "execute_pwsh")
_OUTCOMES = {"success": False, "error": True}
_EVENTS = (
    "interaction_resolved",
    "pending_interaction",
    "session_event",
    "sub_agent_complete",
    "sub_agent_start",
    "turn_end",
    "turn_start",
    "usage_summary",
)
_PASSED_OVER = {
    "session_metadata": "It says how full the context is.",
    "session_start": "It holds only Kiro's own instructions.",
}


def detect(head: Head) -> bool:
    return any(
        line.keys() == {"version", "kind", "data"} and line["kind"] in _ROLES and "message_id" in as_dict(line["data"])
        for line in head.records
    )


def parse(record: Record, chain: Chain) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    session = record.path.stem
    kind = as_text(line["kind"])
    data = as_dict(line.get("data"))
    if kind in _ROLES:
        role = _ROLES[kind]
        blocks = [block for part in data["content"] for block in _blocks(part)]
        at = from_seconds(as_dict(data.get("meta")).get("timestamp"))
        message = r.Message(session, as_text(data["message_id"]), role, turns.author_of(role), blocks, at)
        chain.tie_calls(message)
        yield from turns.rows(message)
    elif kind == "Compaction" and data.get("summary"):
        key = r.scoped(session, fingerprint(data["summary"]))
        yield from turns.rows(r.Message(session, key, "summary", "injected", prose(data["summary"])))
        yield r.Event(session, "compaction")
    else:
        yield r.Event(session, kind, unknown=True)


def _blocks(part: dict[str, Any]) -> list[r.Block]:
    kind = part["kind"]
    data = part.get("data")
    fields = as_dict(data)
    if kind == "text":
        return prose(data)
    if kind == "json":
        is_command = "exit_status" in fields
        return prose(as_text(fields.get("stdout")) + as_text(fields.get("stderr")) if is_command else data)
    if kind == "thinking":
        thought = as_text(fields.get("text") if fields else data)
        return [r.Thinking(thought)] if thought.strip() else []
    if kind == "image":  # Its bytes are a list of numbers, which stays in the raw record.
        return [r.Attachment(media_type=f"image/{fields['format']}" if fields.get("format") else None)]
    if kind == "toolUse":
        return [_call(fields.get("toolUseId"), fields.get("name"), fields.get("input"))]
    if kind == "toolResult":
        return _result(fields)
    return [turns.unknown_block(kind, part)]


def _call(call_id: Any, name: Any, arguments: Any) -> r.ToolCall:
    call = common.tool_call(as_text(call_id), name, arguments)
    if call.name not in _SHELLS:  # Other tools have a `command` too, such as "create".
        call.command = None
    operations = as_list(as_dict(call.input).get("operations"))
    if len(operations) == 1:
        call.path = call.path or common.path_in(operations[0])
    return call


def _result(fields: dict[str, Any]) -> list[r.Block]:
    parts = as_list(fields.get("content"))
    content = [block for part in parts for block in _blocks(part)]
    blocks = turns.result(as_text(fields.get("toolUseId")), content, _OUTCOMES.get(as_text(fields.get("status"))))
    statuses = " ".join(as_text(as_dict(part.get("data")).get("exit_status")) for part in parts)
    for result in turns.results_in(blocks):
        result.exit_code = common.exit_code_in(statuses, r"exit (?:status|code): (-?\d{1,10})")
        result.is_error = bool(result.exit_code) or result.is_error
    return blocks


def detect_facts(head: Head) -> bool:
    return head.has("session_id", "cwd", "created_at", "session_state")


def parse_facts(record: Record, _: NoState) -> Iterator[r.Item]:
    facts = msgspec.json.decode(record.data)
    session = as_text(facts["session_id"])
    # `session_created_reason` says "subagent" for sessions that a person started too.
    parent = as_name(facts.get("parent_session_id"))
    yield r.Session(
        session,
        title=as_name(facts.get("title")),
        cwd=as_name(facts.get("cwd")),
        parent=parent,
        relation="subagent" if parent else None,
        started_at=from_iso(facts.get("created_at")),
        revision=from_iso(facts.get("updated_at")),
    )
    state = as_dict(facts.get("session_state"))
    model = as_dict(as_dict(state.get("rts_model_state")).get("model_info")).get("model_id")
    for turn in as_list(as_dict(state.get("conversation_metadata")).get("user_turn_metadatas")):
        for first_message in as_list(turn.get("message_ids"))[:1]:
            yield from turns.usage(
                r.Link(session, as_text(first_message), at=from_iso(turn.get("end_timestamp"))),
                input=turn.get("input_token_count"),
                output=turn.get("output_token_count"),
                anchor=None,
                model=as_name(model),
            )


def _is_shared_session(head: Head, name: str) -> bool:
    path = head.path
    return path.name == name and (path.parent.name.startswith("sess_") or ".kiro" in path.parts)


def detect_shared(head: Head) -> bool:
    return _is_shared_session(head, "messages.jsonl") and head.has("id", "payload")


def parse_shared(record: Record, _: NoState) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    session = record.path.parent.name
    payload = line["payload"]
    kind = as_text(payload["type"])
    at = from_iso(line.get("timestamp"))
    key = r.scoped(session, as_text(line["id"]))
    call_key = turns.call_key(session, payload.get("toolCallId"))
    blocks = prose(payload.get("content"))
    if kind == "user":
        yield from turns.rows(r.Message(session, key, kind, "human", blocks, at))
    elif kind == "assistant":
        operation = payload.get("operationType")
        if operation == "Reasoning" and blocks:
            blocks = [r.Thinking(as_text(payload["content"]))]
        author: r.Author = "injected" if operation == "Summary" else "assistant"
        yield from turns.rows(r.Message(session, key, kind, author, blocks, at))
    elif kind == "tool_call":  # There is a line for each state that a call passes through.
        call = _call(call_key, payload.get("toolName"), payload.get("args"))
        yield r.Message(session, f"{call_key}/call", "assistant", "assistant", [call], at)
    elif kind == "tool_result":
        text = as_text(payload.get("content"))
        exit_code = common.exit_code_in(text, r"Exit Code: (-?\d{1,10})\s*$")
        is_error = not payload["success"] if "success" in payload else None
        result = r.ToolResult(call_key, text, bool(exit_code) or is_error, exit_code)
        yield from turns.rows(r.Message(session, key, "tool", "tool", [result], at))
    elif kind in _PASSED_OVER:
        yield r.Session(session)
        yield r.PassedOver(kind)
    else:
        yield r.Event(session, kind, at, unknown=kind not in _EVENTS)


def detect_shared_facts(head: Head) -> bool:
    return _is_shared_session(head, "session.json") and head.has("id", "schemaVersion")


def parse_shared_facts(record: Record, _: NoState) -> Iterator[r.Item]:
    facts = msgspec.json.decode(record.data)
    yield r.Session(
        record.path.parent.name,
        title=as_name(facts.get("title")),
        cwd=as_name(next(iter(as_list(facts.get("workspacePaths"))), None)),
        started_at=from_iso(facts.get("createdAt")),
    )


SOURCES = (
    Source("kiro", "kiro", VERSION, detect, parse, Chain, folders=editors.kiro),
    Source("kiro-facts", "kiro", VERSION, detect_facts, parse_facts, side_file=True),
    Source("kiro-shared", "kiro", VERSION, detect_shared, parse_shared, passed_over=_PASSED_OVER),
    Source("kiro-shared-facts", "kiro", VERSION, detect_shared_facts, parse_shared_facts, side_file=True),
)
