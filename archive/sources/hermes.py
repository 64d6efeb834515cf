"""Hermes Agent's state.db, as rows: for each session its usage by model, its own row, then its messages."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from .. import jsontext
from ..times import from_seconds
from . import common
from . import hermes_turns as turns
from .common import as_count, as_dict, as_name, as_text, fingerprint
from .contract import Head, Record, Source, Table

VERSION = 2

TABLES = (
    Table("system_prompts", ()),
    Table("session_model_usage", ("session_id",)),
    Table("sessions", ("id",), ("source", "started_at")),
    Table("messages", ("session_id", "id"), ("role", "timestamp")),
)
_LANES = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")
_COPYING = 1_000_000  # /branch copies history with new times: rows less than this far apart, from the start on.


class State(Struct):
    models: list[dict[str, Any]] = field(default_factory=list)
    branches: dict[str, tuple[str, int]] = field(default_factory=dict)  # The parent, and how many rows came from it.
    session: str = ""
    title: str | None = None
    model: str | None = None
    is_subagent: bool = False
    copied_until: int | None = None
    rows: int = 0
    last: str = r.ROOT
    last_live: str = r.ROOT
    seen: dict[str, int] = field(default_factory=dict)
    # Compaction writes the turns that it keeps again. These are the summarised ones: their counts and times.
    compacted: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    was_compacted: bool = False
    replaying: bool = False


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Its folder also holds login data, and often a checkout of Hermes itself."""
    hermes = common.tool_home(environment, "HERMES_HOME", home / ".hermes")
    return [hermes / "state.db", *sorted(hermes.glob("profiles/*/state.db"))]


def detect(head: Head) -> bool:
    return head.data.startswith(b'{"source":"hermes","table":')


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    table, row = line["table"], line["row"]
    if table == "session_model_usage":
        state.models.append({**row})
    elif table == "sessions":
        yield from _session(row, state)
    elif table == "messages":
        yield from _messages(row, state)
        if state.title:  # Said again after each message, it outranks the title in an older copy of the database.
            yield r.Session(state.session, state.title, weight=1)


def _begin(session: str, state: State) -> None:
    state.session, state.model, state.is_subagent, state.copied_until, state.rows = session, None, False, None, 0
    state.title = None
    state.last = state.last_live = r.ROOT
    state.seen, state.compacted, state.was_compacted, state.replaying = {}, {}, False, False


def _session(row: dict[str, Any], state: State) -> Iterator[r.Item]:
    session, parent, at = as_text(row["id"]), as_name(row.get("parent_session_id")), from_seconds(row.get("started_at"))
    marks = as_dict(common.json_or_text(row.get("model_config")))
    _begin(session, state)
    state.model = as_name(row.get("model"))
    state.title = as_name(row.get("title"))
    state.is_subagent = row.get("source") == "subagent" or (bool(parent) and marks.get("_delegate_from") == parent)
    relation: r.Relation = "subagent" if state.is_subagent else "resume"
    if parent and marks.get("_branched_from") == parent:
        relation, state.copied_until, state.branches[session] = "fork", at, (parent, 0)
        common.trim(state.branches)
    elif marks.get("_reset_from") == parent:  # A fresh start, which inherits nothing.
        parent = None
    yield r.Session(
        session,
        as_name(row.get("title")),
        as_name(row.get("cwd")),
        as_name(row.get("git_branch")),
        parent=parent,
        relation=relation if parent else None,
        started_at=at,
        weight=1,
        exists=True,
    )
    models, state.models = [used for used in state.models if used.get("session_id") == session], []
    yield from _usage(session, row, sorted(models, key=lambda used: from_seconds(used.get("first_seen")) or 0), at)


def _cost(row: dict[str, Any]) -> tuple[float | None, str]:
    actual, status = common.as_cost(row.get("actual_cost_usd")), row.get("cost_status")
    cost = 0.0 if status == "included" else actual or common.as_cost(row.get("estimated_cost_usd"))
    status = "included" if status == "included" else "actual" if actual else "estimated"
    return cost, ":".join(filter(None, ("hermes", status, as_name(row.get("cost_source")))))


def _usage(session: str, row: dict[str, Any], models: list[dict[str, Any]], at: int | None) -> Iterator[r.Usage]:
    """The session's totals, split by model. Side tasks, such as writing a title, are outside those totals."""
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for used in models:
        groups.setdefault((as_text(used.get("task")), as_text(used.get("model"))), []).append(used)
    main = [group for group in groups if not group[0]] or [("", as_text(row.get("model")))]
    if len(main) == 1:
        groups[main[0]] = [row]
    lanes = {
        group: [sum(as_count(used.get(lane)) for used in rows) for lane in _LANES] for group, rows in groups.items()
    }
    # The first model has what the others leave, as a session may be older than the table of models.
    lanes[main[0]] = [
        max(as_count(row.get(lane)) - sum(lanes[group][n] for group in main[1:]), 0) for n, lane in enumerate(_LANES)
    ]
    for group, rows in groups.items():
        if any(lanes[group]):
            place, since = main.index(group) if group in main else "/".join(group), rows[0].get("first_seen")
            usage = turns.total(session, place, group[1] or None, from_seconds(since) or at, lanes[group])
            if costs := [(cost, source) for cost, source in map(_cost, rows) if cost is not None]:
                usage.reported_cost, usage.cost_source = sum(cost for cost, _ in costs), costs[0][1]
            yield usage


def _decoded(text: str) -> Any:
    return msgspec.json.decode(jsontext.mend(text.encode()))


def _read(session: str, row: dict[str, Any], delegated: bool) -> list[r.Message]:
    role, content = as_text(row["role"]), row.get("content")
    if isinstance(content, str) and content.startswith("\0json:"):
        content = _decoded(content.removeprefix("\0json:"))
    if role == "tool":
        return [turns.answered(session, row.get("tool_call_id"), content)]
    automatic = delegated or row.get("display_kind") not in (None, "", "skill_invocation", "steer")
    said = turns.said(session, role, content, row.get("reasoning") or row.get("reasoning_content"), automatic)
    return said + turns.calls_in(session, row.get("tool_calls") and _decoded(row["tool_calls"]))


def _scope(at: int | None, state: State) -> str:
    """The session that first held this row."""
    if state.copied_until and at and at - state.copied_until < _COPYING:
        state.copied_until, state.branches[state.session] = at, (state.branches[state.session][0], state.rows + 1)
    else:
        state.copied_until = None
    scope = state.session
    for _ in state.branches:
        if scope not in state.branches or state.rows >= state.branches[scope][1]:
            break
        scope = state.branches[scope][0]
    return scope


def _messages(row: dict[str, Any], state: State) -> Iterator[r.Item]:
    session, at = as_text(row["session_id"]), from_seconds(row.get("timestamp"))
    if session != state.session:
        _begin(session, state)
    messages, scope = _read(session, row, state.is_subagent), _scope(at, state)
    is_compacted = bool(row.get("compacted"))
    is_undone = row.get("active") == 0 and not is_compacted
    is_summary = as_text(row.get("content")).startswith(turns.SUMMARIES)
    state.replaying = state.replaying or is_summary or (state.was_compacted and not is_compacted and not is_undone)
    state.rows, state.was_compacted = state.rows + 1, is_compacted or (is_undone and state.was_compacted)
    for message in messages:
        digest = fingerprint(message.key)
        if digest in state.compacted and (state.replaying or state.compacted[digest][1] == at):
            count, _ = state.compacted[digest] if is_compacted else state.compacted.pop(digest)
            yield turns.placed(message, scope, count, at, state.model)
            continue
        count, state.replaying = turns.counted(state.seen, message, scope), is_summary
        if is_compacted:
            state.compacted[digest] = (count, at)
            common.trim(state.compacted)
        turns.placed(message, scope, count, at, state.model)
        # With a depth, the database's order wins over that of a trace, which lacks some rows.
        message.parent, message.depth, state.last = state.last if is_undone else state.last_live, 1, message.key
        message.glued = message.glued and not is_undone
        state.last_live = state.last_live if is_undone else message.key
        yield message
    if is_undone:
        yield r.Link(session, r.scoped(session, f"undone/{row['id']}"), state.last_live, glued=False)


SOURCE = Source("hermes", "hermes", VERSION, detect, parse, State, folders=folders, starts=rb"\n", tables=TABLES)
SOURCES = (SOURCE,)
