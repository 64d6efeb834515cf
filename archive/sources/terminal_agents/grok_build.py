"""Grok Build: `updates.jsonl` in a session's folder is a log of Agent Client Protocol notices.

A fork copies the notices with their event ids, each of which starts with the id of the session that first had it.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...texts import strings_in
from ...times import from_iso, from_seconds
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text, prose
from ..contract import Head, NoState, Record, Source
from ..places import terminal_agents
from ..shapes import turns
from .undo import Turns

Fields = dict[str, Any]

VERSION = 1
PASSED_OVER = {
    "progress": "It shows a call or a reply that is under way. Other lines have the call and its result.",
    "bookkeeping": "It holds the tool's own state: its commands, its mode, its hooks or its status.",
}
_CHUNKS = ("user_message_chunk", "agent_message_chunk", "agent_thought_chunk")
_BOOKKEEPING = re.compile(
    r"(?:available_commands|current_mode|config_option|session_info|usage)_update|\w+_changed|plan|diff_review"
    r"|(?:memory|hook|image|plugin|relay|feedback|response|reasoning|session_status|session_recap_un)\w*"
    r"|subagent_progress|pending_interaction|interaction_resolved|tool_call_delta_chunk|\w+_updated"
)
_EVENT = re.compile(r"(?:auto|retry|compaction|task|scheduled_task|monitor|model)_\w+|session_recap|last_turn_summary")
_IS_ERROR = {"completed": False, "failed": True}
_TICKS_IN_A_DOLLAR = 10**10
_MOST_PIECES = 32  # Each piece stores the message again, so a long stream is cut into several.
_SUMMARY_FIELDS = (
    "info",
    "session_summary",
    "generated_title",
    "created_at",
    "parent_session_id",
    "session_kind",
    "agent_name",
    "head_branch",
    "git_remotes",
)


class Run(Struct):
    """Chunks of one kind in a row, which make one message."""

    kind: str
    prompt: int | None
    key: str
    at: int | None
    pieces: list[str] = field(default_factory=list)


class State(Struct):
    turns: Turns = field(default_factory=Turns)
    open_calls: dict[str, str] = field(default_factory=dict)
    run: Run | None = None
    model: str | None = None
    billed_turns: dict[str, int] = field(default_factory=dict)  # How many each original session has had.
    children: dict[str, bool] = field(default_factory=dict)  # This turn's subagents, and whether each has ended.


def claims(path: PurePosixPath) -> bool:
    return path.match(".grok/sessions/*/*/updates.jsonl")


def detect(head: Head) -> bool:
    updates = (as_dict(as_dict(line.get("params")).get("update")) for line in head.records)
    return head.path.name == "updates.jsonl" and any("sessionUpdate" in update for update in updates)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    notice = line["params"]
    session = as_text(notice["sessionId"])
    meta = as_dict(notice.get("_meta"))
    at = common.from_millis(meta.get("agentTimestampMs")) or from_seconds(line.get("timestamp"))
    event_id = as_text(meta.get("eventId"))
    named = common.UUID.match(event_id)
    original = named[0] if named else session
    folder = unquote(record.path.parent.parent.name)
    yield r.Session(session, cwd=folder if re.match(r"/|[A-Za-z]:[/\\]", folder) else None)
    if original != session:
        yield r.Replay(original)
    key = common.fingerprint(event_id, at) if event_id else common.fingerprint(session, msgspec.json.encode(line))
    yield from state.turns.follow(_items(notice["update"], r.Link(session, key, at=at), original, state))


def _items(update: Fields, step: r.Link, original: str, state: State) -> Iterator[r.Item]:
    kind = as_text(update["sessionUpdate"])
    if kind in _CHUNKS:
        yield from _chunk(kind, update, step, state)
        return
    if _BOOKKEEPING.fullmatch(kind):
        state.model = as_name(update.get("model_id")) or state.model
        yield r.PassedOver("bookkeeping")
        return
    state.run = None
    if kind in ("tool_call", "tool_call_update"):
        yield from _call(kind, update, step, state)
    elif kind == "turn_completed":
        yield from _turn_end(update, step, original, state)
    elif kind == "rewind_marker":
        yield from state.turns.undo_from(as_count(update["target_prompt_index"]), step.session, step.key, step.at)
    elif kind == "session_summary_generated":
        yield r.Session(step.session, as_name(update.get("session_summary")))
    elif kind in ("subagent_spawned", "subagent_finished"):
        child = as_text(update["child_session_id"])
        if kind == "subagent_spawned" or child in state.children:
            state.children[child] = kind == "subagent_finished"
        yield r.Event(step.session, kind, step.at, as_name(update.get("description") or update.get("status")))
    else:
        detail = as_name(update.get("summary") or update.get("error") or update.get("reason"))
        yield r.Event(step.session, kind, step.at, detail, unknown=not _EVENT.fullmatch(kind))


def _content(content: Fields) -> list[r.Block]:
    kind = content.get("type")
    if kind == "text":
        return prose(content.get("text"))
    file = as_dict(content.get("resource")) or content
    name = as_name(file.get("name") or file.get("uri"))
    data = as_name(file.get("data") or file.get("blob"))
    return [r.Attachment(name, as_name(file.get("mimeType")), as_name(file.get("text")), data=data)]


def _chunk(kind: str, update: Fields, step: r.Link, state: State) -> Iterator[r.Item]:
    content = update["content"]
    meta = as_dict(update.get("_meta"))
    prompt = as_count(meta["promptIndex"]) if "promptIndex" in meta else None
    is_user = kind == "user_message_chunk"
    state.model = as_name(meta.get("modelId")) or state.model
    run = state.run
    if run is None or (run.kind, run.prompt) != (kind, prompt) or len(run.pieces) >= _MOST_PIECES:
        run = state.run = Run(kind, prompt, step.key, step.at)
        if prompt is not None:
            state.turns.begin(prompt)
    if content.get("type") != "text":  # A file is read back from its own line, so it joins no other.
        author: r.Author = "injected" if is_user else "assistant"
        yield from turns.rows(r.Message(step.session, f"{step.key}/file", "file", author, _content(content), step.at))
        return
    shown = as_name(as_dict(content.get("_meta")).get("displayText"))
    run.pieces.append(shown or as_text(content["text"]))
    text = ("\n\n" if is_user else "").join(run.pieces)
    message = r.Message(step.session, run.key, "assistant", "assistant", prose(text), run.at, state.model)
    if is_user:
        author = "injected" if meta.get("hideFromScrollback") else "human"
        message = r.Message(step.session, run.key, "user", author, prose(text), run.at)
        if shown and shown != content["text"]:
            message.blocks.append(r.Context(as_text(content["text"])))
    elif kind == "agent_thought_chunk":
        message.blocks = [r.Thinking(text)]
    yield from turns.rows(message)


def _call(kind: str, update: Fields, step: r.Link, state: State) -> Iterator[r.Item]:
    call_id = as_text(update["toolCallId"])
    status = as_text(update.get("status"))
    if kind == "tool_call":
        name = as_dict(as_dict(update.get("_meta")).get("x.ai/tool")).get("name") or update.get("title")
        block = common.tool_call(call_id, name, update.get("rawInput"))
        message = r.Message(step.session, step.key, "assistant", "assistant", [block], step.at, state.model)
        turns.pair_calls(message, state.open_calls)
        yield message
    if status in _IS_ERROR:
        blocks = _result(call_id, update, _IS_ERROR[status])
        message = r.Message(step.session, f"{step.key}/result", "tool", "tool", blocks, step.at)
        turns.pair_calls(message, state.open_calls)
        yield from turns.rows(message)
    elif kind == "tool_call_update":
        yield r.PassedOver("progress")


def _result(call_id: str, update: Fields, failed: bool) -> list[r.Block]:
    output = as_dict(update.get("rawOutput"))
    listed = as_list(update.get("content"))
    shown = [block for item in listed if item.get("type") == "content" for block in _content(item["content"])]
    if not listed:
        rest = {name: value for name, value in output.items() if name != "type"}
        shown = prose("\n".join(strings_in(output.get("output_for_prompt", rest))))
    blocks = turns.result(call_id, shown, failed)
    for result in turns.results_in(blocks):
        turns.set_exit_code(result, output.get("exit_code"))
        result.refused = failed and "User rejected the execution" in result.text[:200]
    return blocks


def _turn_end(update: Fields, step: r.Link, original: str, state: State) -> Iterator[r.Item]:
    """Read a turn's totals. They include those of the subagents that ran within it, which have logs of their own."""
    yield r.Event(step.session, "turn_completed", step.at, as_name(update.get("stop_reason")))
    totals = as_dict(update.get("usage"))
    finished = [child for child, has_ended in state.children.items() if has_ended]
    state.children = {}
    if not totals:
        return
    turn = state.billed_turns.get(original, 0)
    state.billed_turns[original] = turn + 1
    if step.at and original != step.session:
        step.at += 1  # Of two copies, the earlier one's session is billed.
    by_model = as_dict(totals.get("modelUsage")) or {state.model or "": totals}
    is_whole = not totals.get("usageIsIncomplete")
    for number, (model, counts) in enumerate(by_model.items()):
        has_cost = is_whole and not counts.get("costIsPartial")
        cost = as_count(counts.get("costUsdTicks")) / _TICKS_IN_A_DOLLAR if has_cost else 0
        yield from turns.usage(
            step,
            input=counts.get("inputTokens"),
            output=counts.get("outputTokens"),
            cache_read=counts.get("cachedReadTokens"),
            cache_write=counts.get("cacheCreationTokens"),
            reasoning=counts.get("reasoningTokens"),
            input_includes_cache=True,
            key=_usage_key(original, turn, number),
            anchor=None,
            model=model or None,
            final=is_whole,
            reported_cost=cost or None,
            cost_source="grok-build:billed" if cost else None,
        )
    for child in finished:
        yield turns.counted_elsewhere(step.session, _usage_key(child, turn=0, model=0), step.at and step.at + 1)


def _usage_key(session: str, turn: int, model: int) -> str:
    return r.scoped(session, f"{turn}/{model}")


def detect_summary(head: Head) -> bool:
    return head.path.name == "summary.json" and head.has("info", "session_summary", "created_at")


def summary_excerpt(summary: Fields) -> list[Fields]:
    return [{name: summary.get(name) for name in _SUMMARY_FIELDS}]


def parse_summary(record: Record, _: NoState) -> Iterator[r.Item]:
    summary = msgspec.json.decode(record.data)
    facts = r.Session(
        as_text(summary["info"]["id"]),
        as_name(summary.get("generated_title") or summary.get("session_summary")),
        cwd=as_name(summary["info"].get("cwd")),
        branch=as_name(summary.get("head_branch")),
        repository_url=as_name(next(iter(as_list(summary.get("git_remotes"))), None)),
        parent=as_name(summary.get("parent_session_id")),
        started_at=from_iso(summary["created_at"]),
        weight=1,
    )
    if as_text(summary.get("session_kind")).startswith("subagent"):
        facts.relation = "subagent"
        facts.agent = as_name(summary.get("agent_name"))
    yield facts


def detect_subagent(head: Head) -> bool:
    return head.path.match("subagents/*/meta.json") and head.has("parent_session_id", "child_session_id")


def subagent_excerpt(meta: Fields) -> list[Fields]:
    return [{name: meta.get(name) for name in ("parent_session_id", "child_session_id", "subagent_type")}]


def parse_subagent(record: Record, _: NoState) -> Iterator[r.Item]:
    meta = msgspec.json.decode(record.data)
    child = as_text(meta["child_session_id"])
    parent = as_name(meta["parent_session_id"])
    yield r.Session(child, agent=as_name(meta.get("subagent_type")), parent=parent, relation="subagent", weight=2)


SOURCES = (
    Source(
        "grok-build",
        "grok-build",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.grok_build,
        claims=claims,
        passed_over=PASSED_OVER,
    ),
    Source(
        "grok-build-summary",
        "grok-build",
        VERSION,
        detect_summary,
        parse_summary,
        side_file=True,
        excerpt=summary_excerpt,
    ),
    Source(
        "grok-build-subagent",
        "grok-build",
        VERSION,
        detect_subagent,
        parse_subagent,
        side_file=True,
        excerpt=subagent_excerpt,
    ),
)
