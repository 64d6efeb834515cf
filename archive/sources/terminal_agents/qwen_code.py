"""Qwen Code: lines that are chained as Claude Code's are, with messages in Gemini's shape.

A fork copies the lines with their ids, and marks each with `forkedFrom`. Early releases wrote Gemini CLI's documents.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text, prose
from ..contract import Head, NoState, Record, Source
from ..gemini_cli import messages as gemini_cli
from ..gemini_cli.parser import is_qwen_code
from ..places import terminal_agents
from ..shapes import gemini, turns

Fields = dict[str, Any]

VERSION = 1
PASSED_OVER = {"bookkeeping": "It is a snapshot of the tool's own state, or telemetry that repeats other lines."}
_BOOKKEEPING = re.compile(
    r"\w+_snapshot|session_\w+|goal_\w+|turn_\w+|background_\w+|agent_\w+|branch_checkpoint|user_text_elements"
)
_EVENTS = ("chat_compression", "microcompaction", "slash_command", "at_command", "input_rejected", "omni_recall")
_TYPED_SUBTYPES = (None, "mid_turn_user_message", "realtime_message", "agent_mention")
_HARNESS_TEXTS = ("<system-reminder>", "\n--- Content from referenced files ---")
_IS_ERROR = {"success": False, "error": True, "cancelled": True}
_EXIT_CODE = r"(?m)^Exit Code: (-?\d{1,9})$"
# The names of the counts in a telemetry line, by their names in a reply.
_TELEMETRY_COUNTS = {
    "promptTokenCount": "input_token_count",
    "candidatesTokenCount": "output_token_count",
    "cachedContentTokenCount": "cached_content_token_count",
    "thoughtsTokenCount": "thoughts_token_count",
    "totalTokenCount": "total_token_count",
}
_AGENT_FIELDS = ("agentId", "agentType", "description", "parentSessionId", "parentAgentId")


class State(Struct):
    open_calls: dict[str, str] = field(default_factory=dict)


def claims(path: PurePosixPath) -> bool:
    return path.match(".qwen/projects/*/chats/*.jsonl")


def detect(head: Head) -> bool:
    return any(
        line.keys() >= {"uuid", "parentUuid", "sessionId", "type"}
        and ("systemPayload" in line or "parts" in as_dict(line.get("message")))
        for line in head.records
    )


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    facts = _session(line)
    yield facts
    if facts.relation == "fork" and facts.parent:
        yield r.Replay(facts.parent)
    parent = as_name(line.get("parentUuid")) or r.ROOT
    step = r.Link(facts.session, as_text(line["uuid"]), parent, from_iso(line.get("timestamp")))
    if line["type"] in ("user", "assistant", "tool_result"):
        yield from _message(line, step, state)
    elif line["type"] == "system":
        # Newer releases keep telemetry in a file beside the session's, where no line names it as its parent.
        is_beside = line.get("subtype") == "ui_telemetry" and record.path.stem != line["sessionId"]
        yield from _note(line, step, is_in_chain=not is_beside or _is_subagent(line))
    else:
        yield r.Event(step.session, as_text(line["type"]), step.at, key=step.key, parent=parent, unknown=True)


def _session(line: Fields) -> r.Session:
    facts = r.Session(
        as_text(line["sessionId"]),
        cwd=as_name(line.get("cwd")),
        branch=as_name(line.get("gitBranch")),
        tool_version=as_name(line.get("version")),
    )
    original = as_name(as_dict(line.get("forkedFrom")).get("sessionId"))
    if _is_subagent(line):
        facts.parent = facts.session
        facts.session = r.scoped(facts.parent, as_text(line["agentId"]))
        facts.relation = "subagent"
        facts.agent = as_name(line.get("agentName"))
    elif original:
        facts.parent = original
        facts.relation = "fork"
    return facts


def _is_subagent(line: Fields) -> bool:
    return bool(line.get("isSidechain") and line.get("agentId"))


def _message(line: Fields, step: r.Link, state: State) -> Iterator[r.Item]:
    role = line["type"]
    blocks = gemini.blocks(as_dict(line.get("message")).get("parts"))
    model = as_name(line.get("model"))
    message = r.Message(step.session, step.key, role, turns.author_of(role), blocks, step.at, model, step.parent)
    turns.pair_calls(message, state.open_calls)
    if role == "user" and _is_typed(line):
        message.blocks = _typed(blocks, as_name(as_dict(line.get("systemPayload")).get("displayText")))
    elif role == "user":
        message.author = "injected"
    for result in turns.results_in(blocks):
        _add_outcome(result, as_dict(line.get("toolCallResult")))
    yield from turns.rows(message)
    yield from _usage(as_dict(line.get("usageMetadata")), line, step, model)


def _is_typed(line: Fields) -> bool:
    is_persons = line.get("provenance", "real_user") == "real_user" and not _is_subagent(line)
    return is_persons and line.get("subtype") in _TYPED_SUBTYPES


def _typed(blocks: list[r.Block], shown: str | None) -> list[r.Block]:
    """Leave as prose only what the person typed. What the tool adds comes after it, or is not in `shown`."""
    typed = prose(shown)
    is_added = bool(typed)
    for block in blocks:
        if not isinstance(block, r.Text):
            typed.append(block)
        elif block.text != shown:
            is_context = is_added or block.text.startswith(_HARNESS_TEXTS)
            typed.append(r.Context(block.text) if is_context else block)
            is_added = is_added or block.text.startswith("\n--- Content")
    return typed


def _add_outcome(result: r.ToolResult, outcome: Fields) -> None:
    status = as_text(outcome.get("status"))
    result.is_error = _IS_ERROR.get(status, result.is_error)
    result.refused = status == "cancelled"
    if result.text.startswith("Command: "):
        turns.set_exit_code(result, common.exit_code_in(result.text, _EXIT_CODE))


def _usage(counts: Fields, line: Fields, step: r.Link, model: str | None) -> list[r.Usage]:
    """Read a request's counts, from its reply or from its telemetry.

    Only telemetry has the requests whose replies were thrown away, and those that the tool made for itself.
    The two share no id, and may lie in different files, so a request is known by its counts.
    """
    if line.get("forkedFrom"):  # The original was billed.
        return []
    figures = (as_count(counts.get(name)) for name in _TELEMETRY_COUNTS)
    key = r.scoped(as_text(line["sessionId"]), common.fingerprint(*figures))
    return gemini.usage(counts, step, key=key, model=model)


def _note(line: Fields, step: r.Link, is_in_chain: bool) -> Iterator[r.Item]:
    kind = as_text(line.get("subtype"))
    payload = as_dict(line.get("systemPayload"))
    step.glued = kind != "rewind"  # A rewind goes on from before what it undid.
    if is_in_chain:
        yield step
    if kind == "ui_telemetry":
        yield from _telemetry(as_dict(payload.get("uiEvent")), line, step)
    elif kind == "custom_title":
        yield r.Session(step.session, as_name(payload.get("customTitle")))
    elif kind == "parent_session":
        yield r.Session(step.session, parent=as_name(payload.get("parentSessionId")), relation="subagent")
    elif _BOOKKEEPING.fullmatch(kind):
        yield r.PassedOver("bookkeeping")
    else:
        is_known = kind in _EVENTS or kind == "rewind"
        yield r.Event(step.session, kind, step.at, as_name(payload.get("rawCommand")), unknown=not is_known)
    if kind == "chat_compression":
        yield from _summary(as_list(payload.get("compressedHistory")), step)


def _summary(history: list[Any], step: r.Link) -> Iterator[r.Item]:
    """Yield the summary with which a compressed history starts. The rest repeats earlier lines."""
    for content in history[:1]:
        blocks = gemini.blocks(as_dict(content).get("parts"))
        words: list[r.Block] = [block for block in blocks if isinstance(block, r.Text)]
        key = f"{step.key}/summary"
        yield from turns.rows(r.Message(step.session, key, "user", "injected", words, step.at, parent=step.key))


def _telemetry(event: Fields, line: Fields, step: r.Link) -> Iterator[r.Item]:
    name = as_text(event.get("event.name"))
    if name.endswith("api_response"):
        counts = {ours: event.get(theirs) for ours, theirs in _TELEMETRY_COUNTS.items()}
        yield from _usage(counts, line, step, as_name(event.get("model")))
    elif name.endswith("api_error"):
        yield r.Event(step.session, "api_error", step.at, as_name(event.get("error_message") or event.get("error")))
    yield r.PassedOver("bookkeeping")


def detect_agent(head: Head) -> bool:
    return head.path.match("subagents/*/agent-*.meta.json") and head.has("agentId", "parentSessionId")


def agent_excerpt(meta: Fields) -> list[Fields]:
    return [{name: meta.get(name) for name in _AGENT_FIELDS}]


def parse_agent(record: Record, _: NoState) -> Iterator[r.Item]:
    meta = msgspec.json.decode(record.data)
    root = as_text(meta["parentSessionId"])
    parent = r.scoped(root, as_text(meta["parentAgentId"])) if meta.get("parentAgentId") else root
    session = r.scoped(root, as_text(meta["agentId"]))
    title = as_name(meta.get("description"))
    yield r.Session(session, title, agent=as_name(meta.get("agentType")), parent=parent, weight=1)


def detect_early(head: Head) -> bool:
    return head.has("sessionId", "projectHash", "messages") and is_qwen_code(head)


def parse_early(record: Record, _: NoState) -> Iterator[r.Item]:
    chat = msgspec.json.decode(record.data)
    session = as_text(chat["sessionId"])
    yield r.Session(session, started_at=from_iso(chat.get("startTime")), exists=True)
    for message in chat["messages"]:
        is_reply = message["type"] in ("qwen", "gemini")
        role = "gemini" if is_reply else as_text(message["type"])
        key = r.scoped(session, as_text(message["id"]))
        row = r.Message(session, key, role, "assistant" if is_reply else "human", [], from_iso(message["timestamp"]))
        for item in gemini_cli.rows(message | {"type": role}, row, usage_revision=0):
            if not isinstance(item, r.Fact | r.PassedOver):  # Those concern Gemini CLI's own files.
                yield item


SOURCES = (
    Source(
        "qwen-code",
        "qwen-code",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.qwen_code,
        claims=claims,
        passed_over=PASSED_OVER,
        without_header=gemini_cli.without_header,
    ),
    Source("qwen-code-agent", "qwen-code", VERSION, detect_agent, parse_agent, side_file=True, excerpt=agent_excerpt),
    Source("qwen-code-early", "qwen-code", VERSION, detect_early, parse_early),
)
