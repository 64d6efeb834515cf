"""Codex rollouts, in all three generations: bare items, envelopes, and envelopes with ordinals."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_dict
from ..contract import Head, Record, Source
from ..places import agents
from . import content as codex_content
from . import events as codex_events
from . import messages as codex_messages
from . import side as codex_side
from . import tools as codex_tools
from . import usage as codex_usage
from .lines import Line, Payload
from .state import Reader, State, boundary_key

VERSION = 4

PASSED_OVER = {
    "echo": "An event that repeats a response item of the same file.",
    "outcome": "A report on a call, which is stored with that call's result.",
    "settings": "A turn's settings. Its model, effort and tier are stored with each request.",
    "bookkeeping": "State that Codex keeps in order to resume, with nothing of the conversation.",
    "encrypted": "Reasoning that is only there in encrypted form.",
    "repeated_count": "A token count that repeats an earlier one, or that holds only rate limits, which are stored.",
    "inherited_count": "A token count that was copied from the parent thread, which is billed for it.",
    "estimate": "An estimate of the context's size after a compaction or an import. It is no request.",
}

_ENVELOPES = {"session_meta", "turn_context", "response_item", "event_msg", "compacted", "token_usage_record"}
_BOOKKEEPING = {
    "additional_tools",
    "compaction_trigger",
    "configuration_update",
    "dynamic_tools_updated",
    "ghost_snapshot",
    "id_allocation",
    "inter_agent_communication_metadata",
    "security_risk_score",
    "world_state",
}
_COMPACTION_ITEMS = ("compaction", "compaction_summary", "context_compaction")

_decode_line = msgspec.json.Decoder(Line, strict=False).decode
_decode_bare_item = msgspec.json.Decoder(Payload).decode


def claims(path: PurePosixPath) -> bool:
    return path.match("rollout-*.jsonl") and bool(common.UUID.search(path.name))


def detect(head: Head) -> bool:
    enveloped = any("payload" in line and str(line.get("type")) in _ENVELOPES for line in head.records)
    return enveloped or head.has("id", "timestamp", "instructions")


def parse(record: Record, state: State) -> list[r.Item]:
    problems: list[r.Problem] = []
    try:
        line = _decode_line(record.data)
    except msgspec.ValidationError:
        line, problems = common.without_misfits(record.data, Line)
    reader = Reader(record, line, state)
    items: list[r.Item] = [*problems, *_read_line(reader), *reader.former_keys]
    if state.parent and any(type(item) is r.Message for item in items) and reader.is_replayed:
        items.append(r.Replay(state.parent))
    return items


def _read_line(reader: Reader) -> Iterable[r.Item]:
    state = reader.state
    kind = reader.line.type
    payload = reader.line.payload
    if kind == "session_meta" or (kind is None and "id" in reader.all_fields()):
        read_header = _read_later_header if state.thread else _read_header
        return read_header(reader, reader.all_fields())
    if not state.thread:  # The header is lost, but the file's name has the id too.
        named = common.UUID.search(reader.record.path.name)
        state.thread = state.scope = state.rollout = named[0] if named else reader.record.path.stem
    if kind in _BOOKKEEPING or (kind is None and "record_type" in reader.all_fields()):
        return [r.PassedOver("bookkeeping")]
    if kind is None:
        return [r.Event(state.thread, "untyped", reader.at, unknown=True)]
    if payload is None:
        return _read_item(reader, _decode_bare_item(reader.record.data))
    if kind == "response_item":
        return _read_item(reader, payload)
    if kind == "event_msg":
        return codex_events.read_event(reader, payload)
    if kind == "turn_context":
        return _read_turn_context(reader, payload)
    if kind == "token_usage_record":
        return codex_usage.read_usage_record(reader)
    if kind == "compacted":
        return _read_compaction(reader)
    if kind == "inter_agent_communication":
        return codex_messages.read_agent_mail(reader, payload)
    if kind == "realtime_item":
        return codex_messages.read_speech(reader, payload)
    return [r.Event(state.thread, kind, reader.at, unknown=True)]


def _read_item(reader: Reader, item: Payload) -> Iterable[r.Item]:
    state = reader.state
    kind = item.type
    if state.is_fork and state.turn.id is None:
        metadata = as_dict(item.internal_chat_message_metadata_passthrough or item.metadata)
        turn_id = common.as_name(metadata.get("turn_id"))
        if turn_id:
            state.resume_turn(turn_id)
    if kind in ("message", "agent_message"):
        return codex_messages.read_message(reader, item)
    if kind == "reasoning":
        return codex_messages.read_reasoning(reader, item)
    if kind.endswith("_call"):
        return codex_tools.read_call(reader, item)
    if kind.endswith("_output"):
        return codex_tools.read_output(reader, item)
    if kind in _BOOKKEEPING:
        return [r.PassedOver("bookkeeping")]
    return [r.Event(state.thread, kind, reader.at, unknown=kind not in _COMPACTION_ITEMS)]


def _read_header(reader: Reader, header: dict[str, Any]) -> Iterator[r.Item]:
    state = reader.state
    thread = msgspec.convert(header["id"], str)
    forked_from = header.get("forked_from_id")
    source = as_dict(header.get("source"))
    subagent = source.get("subagent") or source.get("internal")
    spawn = as_dict(as_dict(subagent).get("thread_spawn"))
    spawned_from = header.get("parent_thread_id") or spawn.get("parent_thread_id")
    # A reverted thread goes on in another file, whose name has a second id.
    ids_in_name = common.UUID.findall(reader.record.path.name)

    state.thread = thread
    state.scope = forked_from or thread
    state.rollout = ids_in_name[1] if len(ids_in_name) > 1 else thread
    state.is_subagent = bool(subagent or spawned_from)
    state.parent_is_subagent = common.as_count(spawn.get("depth")) > 1
    state.is_fork = bool(forked_from)
    state.reports_commands = reader.line.ordinal is not None
    state.header_at = reader.at or 0
    state.has_cwd = bool(header.get("cwd"))
    state.provider = common.as_name(header.get("model_provider"))
    state.first_own_ordinal = common.as_count(header.get("subagent_history_start_ordinal"))

    is_first_file = state.rollout == thread
    parent = spawned_from or forked_from
    base = as_dict(header.get("history_base"))
    if base:  # The history up to here is not copied, but kept in another file.
        state.next_parent = boundary_key(base.get("thread_id"), base.get("end_ordinal_exclusive"))
        if not parent and is_first_file and base.get("thread_id") != thread:
            parent = base.get("thread_id")
    state.parent = common.as_name(parent)
    relation: r.Relation = "subagent" if spawned_from else "fork"
    role = spawn.get("agent_role") or header.get("agent_role")
    agent = role or common.as_name(subagent) or common.as_name(as_dict(subagent).get("other"))
    git = as_dict(header.get("git"))
    is_unattended = state.is_subagent or header.get("source") == "exec" or header.get("originator") == "codex_exec"
    yield r.Session(
        thread,
        cwd=header.get("cwd"),
        branch=git.get("branch"),
        repository_url=git.get("repository_url"),
        agent=agent,
        parent=parent,
        relation=relation if parent else None,
        base=state.next_parent if parent and is_first_file else None,
        started_at=from_iso(header.get("timestamp")),
        revision=-(reader.at or 0),
        exists=True,
        tool_version=common.as_name(header.get("cli_version")),
        run_by="program" if is_unattended else None,
    )


def _read_later_header(reader: Reader, header: dict[str, Any]) -> Iterator[r.Item]:
    """Read an ancestor's header, which a fork replays before the history, nearest first."""
    state = reader.state
    ancestor = msgspec.convert(header["id"], str)
    if state.last_key is None and ancestor != state.thread:
        state.scope = header.get("forked_from_id") or ancestor
        state.is_fork = True
        state.has_replayed_header = True
        state.parent = state.parent or ancestor
        yield r.Session(state.thread, parent=ancestor, relation="fork", weight=-1, revision=-reader.record.offset)
    else:
        yield r.PassedOver("bookkeeping")


def _read_turn_context(reader: Reader, context: Payload) -> Iterator[r.Item]:
    state = reader.state
    state.model = context.model or state.model
    state.effort = common.as_name(context.effort)
    if reader.line.ordinal is not None and context.turn_id != state.turn.id:
        yield from codex_events.turn_boundary(reader, reader.line.ordinal)
    state.begin_turn(context.turn_id)
    if context.service_tier is not msgspec.UNSET:
        state.tier = codex_usage.tier_of(context.service_tier)
    if not state.has_cwd:
        yield from codex_messages.note_cwd(state, reader.all_fields().get("cwd"))
    yield r.PassedOver("settings")


def _read_compaction(reader: Reader) -> Iterator[r.Item]:
    """Read the summary. The rest of the record repeats earlier messages."""
    state = reader.state
    summary = reader.all_fields().get("message")
    if summary:
        yield reader.message(reader.content_key("compacted", summary), "user", "injected", [r.Text(summary)])
    yield r.Event(state.thread, "compacted", reader.at)


SOURCE = Source(
    "codex",
    "codex",
    VERSION,
    detect,
    parse,
    State,
    folders=agents.codex,
    claims=claims,
    passed_over=PASSED_OVER,
    without_header=codex_content.without_header,
)
SOURCES = (SOURCE, *codex_side.SOURCES)
