"""Kimi Code: `agents/<agent>/wire.jsonl` in a session's folder is a log of all that changed one agent's state.

A fork copies the folder, so a message is known by its time and content, whichever session holds it.
"""

import html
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
from ..places import terminal_agents
from ..shapes import openai, turns
from . import kimi_cli
from .undo import Turns

Fields = dict[str, Any]

VERSION = 3
PASSED_OVER = {
    "repeat": "Another line has the same prompt, or the same token counts.",
    "bookkeeping": "It holds the tool's own state: its list of tools, its settings, or the size of its context.",
}
_BOOKKEEPING = re.compile(
    r"(?:tools|mcp|llm|token_counting|staleGuard|runtime|prompt|plugin|interaction|interruptionReminder)\..+"
    r"|context\.update_token_count"
)
_EVENT = re.compile(r"(?:\w+_mode|\w+_compaction|permission|goal|cron|task|plan|turn)\..+|forked|context\.clear")
_REFUSAL = re.compile(r'Tool "[^"]*" was not run because the (?:user|approval)')
_SPILL = re.compile(r"Tool output exceeded .{0,500}?^output_path: [^\n]*[/\\]([^/\\\n]+)$", re.S | re.M)
_IMPORTED = "ses_"  # With Kimi CLI's id after it, this names the folder of a session that was imported from there.
_STATE_FIELDS = ("createdAt", "title", "workDir", "cwd", "forkedFrom")


class State(Struct):
    turns: Turns = field(default_factory=Turns)
    open_calls: dict[str, str] = field(default_factory=dict)
    seen: dict[str, int] = field(default_factory=dict)
    is_imported: bool = False
    alias: str | None = None  # The model in use, as the settings name it: "provider/model".
    model: str | None = None


def claims(path: PurePosixPath) -> bool:
    return path.match(".kimi-code/sessions/*/*/agents/*/wire.jsonl")


def detect(head: Head) -> bool:
    return head.has("type", "protocol_version", "created_at") and head.path.match("*/agents/*/wire.jsonl")


def _session_of(agent_folder: PurePosixPath) -> str:
    root = agent_folder.parent.parent.name.removeprefix(_IMPORTED)
    return root if agent_folder.name == "main" else r.scoped(root, agent_folder.name)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    state.is_imported = record.path.parent.parent.parent.name.startswith(_IMPORTED)
    return state.turns.follow(_items(line, _session_of(record.path.parent), state))


def _items(line: Fields, session: str, state: State) -> Iterator[r.Item]:
    kind = as_text(line["type"])
    at = common.from_millis(line.get("time"))
    if kind == "metadata":
        root, _, agent = session.partition(r.SCOPE_SEPARATOR)
        yield r.Session(session, started_at=common.from_millis(line.get("created_at")))
        if agent:
            yield r.Session(session, parent=root, relation="subagent")
    elif kind in ("config.update", "profile.bind"):
        cwd = line.get("cwd") or as_dict(line.get("environmentDisclosure")).get("cwd")
        profile = as_name(line.get("profileName")) if r.SCOPE_SEPARATOR in session else None
        yield r.Session(session, cwd=as_name(cwd), agent=profile)
    elif kind == "context.append_message":
        yield from _message(line["message"], _step(line, session, state), state)
    elif kind == "context.append_loop_event":
        yield from _loop_event(line, session, state)
    elif kind == "usage.record":
        yield from _usage(line, _step(line, session, state), state)
    elif kind == "context.apply_compaction":
        summary = line.get("summary") or line.get("contextSummary")
        blocks = openai.content(summary.get("content") if isinstance(summary, dict) else summary)
        yield from turns.rows(r.Message(session, _step(line, session, state).key, "user", "injected", blocks, at))
    elif kind == "context.undo":
        number = state.turns.next_number() - as_count(line["count"])
        yield from state.turns.undo_from(number, session, _step(line, session, state).key, at)
    elif kind == "turn.prompt":
        yield r.PassedOver("repeat")
    elif _BOOKKEEPING.fullmatch(kind):
        if kind == "llm.request":
            state.alias = as_name(line.get("modelAlias"))
            state.model = as_name(line.get("model"))
        yield r.PassedOver("bookkeeping")
    else:
        detail = as_dict(line.get("error")).get("message") or line.get("reason") or line.get("objective")
        yield r.Event(session, kind, at, as_name(detail), unknown=not _EVENT.fullmatch(kind))


def _step(line: Fields, session: str, state: State) -> r.Link:
    """Give a line its key. The tool rewrites old logs in newer forms, so the key rests on little of the line."""
    at = common.from_millis(line.get("time"))
    event = as_dict(line.get("event"))
    words = openai.content(as_dict(line.get("message")).get("content"))
    texts = (block.text for block in words if isinstance(block, r.Text))
    known_by = (line["type"], event.get("type"), event.get("uuid"), event.get("toolCallId"), line.get("usage"), *texts)
    return r.Link(session, common.numbered(state.seen, at or session, *known_by), at=at)


def _message(said: Fields, step: r.Link, state: State) -> Iterator[r.Item]:
    role = as_text(said["role"])
    origin = as_dict(said.get("origin"))
    message = r.Message(step.session, step.key, role, "injected", _content(said.get("content")), step.at)
    if step.at is None and not state.is_imported:  # A fork's copy of what was imported, which counts there.
        message.blocks += [r.Context(as_text(call), "call") for call in as_list(said.get("toolCalls"))]
    elif role == "assistant":
        message.author = "assistant"
        message.blocks += [openai.call(call) for call in as_list(said.get("toolCalls"))]
    elif role == "tool":
        message.blocks = turns.result(as_text(said.get("toolCallId")), message.blocks, bool(said.get("isError")))
    elif origin.get("kind") == "shell_command":
        message.blocks = _user_command(message.blocks, origin)
    elif step.at is None and kimi_cli.is_from_harness(message):
        message.author = "injected"
    elif role == "user" and origin.get("kind", "user") == "user":
        message.author = "human"
        state.turns.begin(state.turns.next_number())
    elif origin.get("trigger") == "user-slash":
        name = origin.get("skillName") or origin.get("commandName")
        typed = f"/{name} {as_text(origin.get('skillArgs') or origin.get('commandArgs'))}".strip()
        state.turns.begin(state.turns.next_number())
        yield r.Message(step.session, f"{step.key}/typed", role, "human", prose(typed), step.at)
    turns.pair_calls(message, state.open_calls)
    yield from turns.rows(message) if step.at else kimi_cli.ranked_rows(message, kimi_cli.IMPORT_RANK)


def _user_command(blocks: list[r.Block], origin: Fields) -> list[r.Block]:
    """Return the call or the result of a command that the person ran with "!"."""
    text = "".join(block.text for block in blocks if isinstance(block, r.Text))
    text = html.unescape(re.sub(r"</?bash-\w+>", "\n", text)).strip()
    if origin.get("phase") == "input":
        return [common.tool_call("user_bash", "user_bash", {"command": text})]
    return [r.ToolResult("user_bash", text, bool(origin.get("isError")))]


def _content(parts: Any) -> list[r.Block]:
    """Read OpenAI's parts, with this tool's spelling of an image's field, and its references to stored files."""
    blocks: list[r.Block] = []
    for part in parts if isinstance(parts, list) else [parts]:
        fields = as_dict(part)
        url = as_dict(fields.get("imageUrl") or fields.get("audioUrl") or fields.get("videoUrl")).get("url")
        if as_text(url).startswith("blobref:"):
            media_type, _, digest = as_text(url).removeprefix("blobref:").partition(";")
            blocks.append(r.Attachment(media_type=media_type, asset=digest))
        else:
            blocks += [common.attachment_at(url)] if url else openai.content(part)
    return blocks


def _loop_event(line: Fields, session: str, state: State) -> Iterator[r.Item]:
    event = line["event"]
    kind = as_text(event["type"])
    if kind in ("step.begin", "step.end"):
        yield r.PassedOver("repeat")
        return
    step = _step(line, session, state)
    message = r.Message(session, step.key, "assistant", "assistant", [], step.at, state.model)
    if kind == "content.part":
        message.blocks = _content(event["part"])
    elif kind == "tool.call":
        message.blocks = [common.tool_call(as_text(event["toolCallId"]), event["name"], event.get("args"))]
    elif kind == "tool.result":
        message = r.Message(session, step.key, "tool", "tool", _result(event, session), step.at)
    else:
        yield r.Event(session, kind, step.at, unknown=True)
        return
    turns.pair_calls(message, state.open_calls)
    yield from turns.rows(message)


def _result(event: Fields, session: str) -> list[r.Block]:
    outcome = event["result"]
    failed = bool(outcome.get("isError"))
    blocks = turns.result(as_text(event["toolCallId"]), _content(outcome.get("output")), failed)
    for result in turns.results_in(blocks):
        result.exit_code = common.exit_code_in(result.text, kimi_cli.EXIT_CODE) if failed else None
        result.refused = failed and bool(_REFUSAL.match(result.text))
        spill = _SPILL.match(result.text)
        result.spill = spill[1] if spill else None
        child = kimi_cli.CHILD.search(result.text[:600])
        if child:
            root, _, _ = session.partition(r.SCOPE_SEPARATOR)
            result.child = r.scoped(root, child[1])
    return blocks


def _usage(line: Fields, step: r.Link, state: State) -> Iterator[r.Item]:
    counts = line["usage"]
    alias = as_text(line.get("model"))
    provider, _, model = alias.rpartition("/")
    yield step
    yield r.PassedOver("bookkeeping")  # A request that failed has no counts.
    yield from turns.usage(
        step,
        input=counts.get("inputOther"),
        output=counts.get("output"),
        cache_read=counts.get("inputCacheRead"),
        cache_write=counts.get("inputCacheCreation"),
        model=state.model if alias == state.alias else model or None,
        provider=provider.partition("/")[0] or None,
    )


def detect_state(head: Head) -> bool:
    return head.path.match("sessions/*/*/state.json") and head.has("createdAt", "agents")


def state_excerpt(state: Fields) -> list[Fields]:
    """Leave out `custom`, in which a program that embeds the tool may keep anything."""
    agents = as_dict(state.get("agents")).items()
    parents = {name: {"parentAgentId": as_dict(agent).get("parentAgentId")} for name, agent in agents}
    return [{name: state.get(name) for name in _STATE_FIELDS} | {"agents": parents}]


def parse_state(record: Record, _: NoState) -> Iterator[r.Item]:
    state = msgspec.json.decode(record.data)
    session = record.path.parent.name.removeprefix(_IMPORTED)
    cwd = as_name(state.get("workDir") or state.get("cwd"))
    title = as_name(state.get("title"))
    started_at = from_iso(state["createdAt"]) or common.from_millis(state["createdAt"])
    yield r.Session(session, None if title == "New Session" else title, cwd, started_at=started_at, weight=1)
    if state.get("forkedFrom"):
        yield r.Session(session, parent=as_text(state["forkedFrom"]).removeprefix(_IMPORTED), relation="fork")
    for name, agent in state["agents"].items():
        above = as_name(agent.get("parentAgentId")) or "main"
        if name != "main":
            parent = session if above == "main" else r.scoped(session, above)
            yield r.Session(r.scoped(session, name), cwd=cwd, parent=parent, weight=1)


def detect_spill(head: Head) -> bool:
    return head.path.match("sessions/wd_*/*/agents/*/tool-results/*.txt")


def parse_spill(record: Record, _: NoState) -> Iterator[r.Item]:
    yield r.Spill(_session_of(record.path.parent.parent), record.path.name, record.data.decode())


def detect_blob(head: Head) -> bool:
    return len(head.path.name) == 64 and head.path.match("sessions/wd_*/*/agents/*/blobs/*")


def parse_blob(record: Record, _: NoState) -> Iterator[r.Item]:
    yield r.Asset(record.path.name)


SOURCES = (
    Source(
        "kimi-code",
        "kimi-code",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.kimi_code,
        claims=claims,
        passed_over=PASSED_OVER,
    ),
    Source("kimi-code-state", "kimi-code", VERSION, detect_state, parse_state, side_file=True, excerpt=state_excerpt),
    Source("kimi-code-output", "kimi-code", VERSION, detect_spill, parse_spill, layout="text", side_file=True),
    Source("kimi-code-file", "kimi-code", VERSION, detect_blob, parse_blob, layout="opaque", side_file=True),
)
