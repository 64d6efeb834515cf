"""Kimi CLI, the forerunner of Kimi Code: `wire.jsonl` in a session's folder is a log of what the screen showed.

A fork or an undo copies the lines into a new session, so a message is known by its time and content.
"""

import re
from collections.abc import Iterator
from hashlib import md5
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_seconds
from .. import common, retellings
from ..common import as_dict, as_list, as_name, as_text, prose
from ..contract import Head, NoState, Record, Source
from ..places import terminal_agents
from ..shapes import openai, turns

Fields = dict[str, Any]

VERSION = 3
# A session may be recorded in three forms: as Kimi Code imported it, as the model's context, and as the log.
IMPORT_RANK = 0
_CONTEXT_RANK = 1
_WIRE_RANK = 2
PASSED_OVER = {
    "bookkeeping": "It marks a step of the tool's own work, and holds nothing that was said.",
    "subagent's context": "It is what a subagent's model was sent. Its parent's log has the same calls and replies.",
    "subagent": "The subagent's own log has the same line.",
}
_BOOKKEEPING = re.compile(r"TurnEnd|StepBegin|CompactionBegin|MCPLoading\w+|Hook\w+|ToolCallRequest|Question\w+")
# Lines that become events, each with the field that holds its detail.
_DETAIL_FIELD = {
    "ApprovalRequest": "description",
    "ApprovalResponse": "response",
    "ApprovalRequestResolved": "response",
    "CompactionEnd": "",
    "Notification": "title",
    "StepInterrupted": "",
    "StepRetry": "error_type",
}
# Lines that hold words outside the model's context, each with its author and the field that holds them.
_ASIDES: dict[str, tuple[r.Author, str]] = {
    "BtwBegin": ("human", "question"),
    "BtwEnd": ("assistant", "response"),
    "PlanDisplay": ("injected", "content"),
}
EXIT_CODE = r"Command failed with exit code: (-?\d{1,9})"
CHILD = re.compile(r"(?ms)^agent_id: ([\w-]+)$.*^actual_subagent_type: ")
_CONTEXT_MARKS = ("_checkpoint", "_usage", "_system_prompt")


class Call(Struct):
    """The latest call, whose arguments may go on in later lines."""

    key: str
    at: int | None
    id: str
    name: str
    arguments: str
    pieces: int = 1


class State(Struct):
    open_calls: dict[str, str] = field(default_factory=dict)
    latest_calls: dict[str, Call] = field(default_factory=dict)  # By session.
    subagent_calls: dict[str, dict[str, str]] = field(default_factory=dict)
    seen: dict[str, int] = field(default_factory=dict)


def claims(path: PurePosixPath) -> bool:
    return path.match(".kimi/sessions/*/*/wire.jsonl")


def detect(head: Head) -> bool:
    lines = (line for line in head.records if "timestamp" in line)
    has_envelope = any(as_dict(line.get("message")).keys() == {"type", "payload"} for line in lines)
    return has_envelope and head.path.name == "wire.jsonl"


def _session(folder: PurePosixPath) -> r.Session:
    """Read what a session's place says: `<digest of the working folder>/<id>`, then perhaps `subagents/<id>`."""
    if folder.parent.name != "subagents":
        return r.Session(folder.name, cwd_of=r.scoped("project", folder.parent.name))
    root = _session(folder.parent.parent)
    key = r.scoped(root.session, folder.name)
    return r.Session(key, parent=root.session, relation="subagent", cwd_of=root.cwd_of)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    facts = _session(record.path.parent)
    yield facts
    if line.get("type") != "metadata":
        yield from _items(line["message"], facts, from_seconds(line["timestamp"]), state)


def _items(envelope: Fields, facts: r.Session, at: int | None, state: State) -> Iterator[r.Item]:
    kind = as_text(envelope["type"])
    payload = envelope["payload"]
    session = facts.session
    key = common.fingerprint(at or session, kind, msgspec.json.encode(payload))
    if kind in ("TurnBegin", "SteerInput"):
        said = payload["user_input"]
        is_typed = facts.relation is None and not as_text(said).startswith("[Imported context from ")
        author: r.Author = "human" if is_typed else "injected"
        yield from ranked_rows(r.Message(session, key, "user", author, openai.content(said), at), _WIRE_RANK)
    elif kind == "ContentPart":
        yield from turns.rows(r.Message(session, key, "assistant", "assistant", openai.content(payload), at))
    elif kind in _ASIDES:
        author, name = _ASIDES[kind]
        yield from turns.rows(r.Message(session, key, kind, author, prose(payload.get(name)), at))
    elif kind == "ToolCall":
        function = payload["function"]
        call = Call(key, at, as_text(payload["id"]), as_text(function["name"]), as_text(function.get("arguments")))
        state.latest_calls[session] = call
        common.trim(state.latest_calls, most=64)
        yield _call(call, session, state)
    elif kind == "ToolCallPart":
        call = state.latest_calls[session]
        call.arguments += as_text(payload.get("arguments_part"))
        call.pieces += 1
        yield _call(call, session, state)
    elif kind == "ToolResult":
        message = r.Message(session, key, "tool", "tool", _result(payload, session), at)
        turns.pair_calls(message, state.open_calls)
        yield from turns.rows(message)
    elif kind == "StatusUpdate":
        yield from _usage(as_dict(payload.get("token_usage")), r.Link(session, key, at=at))
    elif kind == "SubagentEvent":
        yield from _subagent_event(payload, facts, at, state)
    elif _BOOKKEEPING.fullmatch(kind):
        yield r.PassedOver("bookkeeping")
    else:
        detail = as_name(payload.get(_DETAIL_FIELD.get(kind)))
        yield r.Event(session, kind, at, detail, unknown=kind not in _DETAIL_FIELD)


def ranked_rows(message: r.Message, rank: int) -> Iterator[r.Item]:
    """Yield a message's rows, which are shown only if the session has no form of a higher rank."""
    for row in turns.rows(message):
        yield row
        if isinstance(row, r.Message):
            yield retellings.note("kimi-cli", row, rank, retellings.WHOLE_SESSION, is_prompt=row.role == "user")


def _call(call: Call, session: str, state: State) -> r.Message:
    """Make a call's message. Each further piece of its arguments makes a revision that replaces the last."""
    block = common.tool_call(call.id, call.name, call.arguments)
    message = r.Message(session, call.key, "assistant", "assistant", [block], call.at, revision=call.pieces)
    turns.pair_calls(message, state.open_calls)
    return message


def _result(payload: Fields, session: str) -> list[r.Block]:
    outcome = as_dict(payload.get("return_value") or payload.get("result"))
    note = as_text(outcome.get("message"))
    failed = bool(outcome["is_error"]) if "is_error" in outcome else None
    blocks = turns.result(as_text(payload["tool_call_id"]), openai.content(outcome.get("output")) + prose(note), failed)
    for result in turns.results_in(blocks):
        result.exit_code = common.exit_code_in(note, EXIT_CODE)
        result.refused = note.startswith("The tool call is rejected by the user.")
        child = CHILD.search(result.text[:600])
        result.child = r.scoped(session, child[1]) if child else None
    return blocks


def _usage(counts: Fields, step: r.Link) -> list[r.Item]:
    used = turns.usage(
        step,
        input=counts.get("input_other"),
        output=counts.get("output"),
        cache_read=counts.get("input_cache_read"),
        cache_write=counts.get("input_cache_creation"),
    )
    return [step, *used] if used else [r.PassedOver("bookkeeping")]


def _subagent_event(payload: Fields, parent: r.Session, at: int | None, state: State) -> Iterator[r.Item]:
    """Read a line that a subagent sent up. Only in older releases, which name no `agent_id`, has it no log."""
    call_id = as_text(payload.get("parent_tool_call_id") or payload.get("task_tool_call_id"))
    call_message = state.open_calls.get(call_id, "")
    name = as_name(payload.get("agent_id")) or common.fingerprint(call_message, call_id)
    facts = r.Session(r.scoped(parent.session, name), parent=parent.session, relation="subagent")
    facts.agent = as_name(payload.get("subagent_type"))
    facts.spawned_by = r.scoped(call_message, call_id)
    facts.cwd_of = parent.cwd_of
    yield facts
    if payload.get("agent_id"):
        yield r.PassedOver("subagent")
        return
    # The subagent numbers its calls as its parent does, so it needs a list of its own.
    own_state = State(state.subagent_calls.setdefault(name, {}), state.latest_calls)
    common.trim(state.subagent_calls, most=64)
    yield from _items(payload["event"], facts, at, own_state)


def _is_context(head: Head) -> bool:
    return head.path.suffix == ".jsonl" and any(line.get("role") in _CONTEXT_MARKS for line in head.records)


def detect_context(head: Head) -> bool:
    return _is_context(head) and head.path.name.startswith("context")


def parse_context(record: Record, state: State) -> Iterator[r.Item]:
    """Read the model's context. It has no times or tokens, but some folders have no log beside it."""
    facts = _session(record.path.parent)
    if "_sub" in record.path.stem:  # Its parent's log has what it did, under another name.
        msgspec.json.decode(record.data)  # So that a damaged line is reported.
        return iter([r.Session(facts.session), r.PassedOver("subagent's context")])
    return _context_items(msgspec.json.decode(record.data), facts, state)


def detect_early(head: Head) -> bool:
    return _is_context(head) and common.UUID.match(head.path.name) is not None


def parse_early(record: Record, state: State) -> Iterator[r.Item]:
    """Read the model's context, which is all that the first releases wrote, as `<id>.jsonl`."""
    line = msgspec.json.decode(record.data)
    # After a compaction, the earlier history is in `<id>_1.jsonl`, and a subagent's in `<id>_sub_1.jsonl`.
    root, _, suffix = record.path.stem.partition("_")
    facts = _session(record.path.with_name(root))
    if suffix.startswith("sub"):
        facts = r.Session(r.scoped(root, suffix), parent=root, relation="subagent", cwd_of=facts.cwd_of)
    return _context_items(line, facts, state)


def _context_items(line: Fields, facts: r.Session, state: State) -> Iterator[r.Item]:
    yield facts
    role = as_text(line["role"])
    if role in _CONTEXT_MARKS:
        yield r.PassedOver("bookkeeping")
        return
    key = r.scoped(facts.session, common.numbered(state.seen, msgspec.json.encode(line)))
    message = r.Message(facts.session, key, role, turns.author_of(role), openai.blocks(line))
    if role == "user" and (is_from_harness(message) or facts.parent):
        message.author = "injected"
    turns.pair_calls(message, state.open_calls)
    yield from ranked_rows(message, _CONTEXT_RANK)


def is_from_harness(message: r.Message) -> bool:
    texts = (block.text for block in message.blocks if isinstance(block, r.Text))
    return any(text.startswith(("<system>", "<system-reminder>")) for text in texts)


def detect_title(head: Head) -> bool:
    has_title = head.has("custom_title", "title_generated")
    return has_title and head.path.match("sessions/*/*/state.json")


def title_excerpt(state: Fields) -> list[Fields]:
    return [{"custom_title": state["custom_title"], "title_generated": state["title_generated"]}]


def parse_title(record: Record, _: NoState) -> Iterator[r.Item]:
    yield r.Session(record.path.parent.name, as_name(msgspec.json.decode(record.data)["custom_title"]))


def detect_projects(head: Head) -> bool:
    return head.path.name == "kimi.json" and head.has("work_dirs")


def projects_excerpt(listing: Fields) -> list[Fields]:
    return [{"work_dirs": [{"path": as_dict(project).get("path")} for project in as_list(listing["work_dirs"])]}]


def parse_projects(record: Record, _: NoState) -> Iterator[r.Item]:
    for project in msgspec.json.decode(record.data)["work_dirs"]:
        folder = as_text(project["path"])
        digest = md5(folder.encode(), usedforsecurity=False).hexdigest()
        yield r.Session(r.scoped("project", digest), cwd=folder)


SOURCES = (
    Source(
        "kimi-cli",
        "kimi-cli",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.kimi_cli,
        claims=claims,
        passed_over=PASSED_OVER,
        revisions_replace=True,
    ),
    Source("kimi-cli-early", "kimi-cli", VERSION, detect_early, parse_early, State, passed_over=PASSED_OVER),
    Source("kimi-cli-context", "kimi-cli", VERSION, detect_context, parse_context, State, passed_over=PASSED_OVER),
    Source("kimi-cli-title", "kimi-cli", VERSION, detect_title, parse_title, side_file=True, excerpt=title_excerpt),
    Source(
        "kimi-cli-projects",
        "kimi-cli",
        VERSION,
        detect_projects,
        parse_projects,
        side_file=True,
        excerpt=projects_excerpt,
    ),
)
