"""Traces of agent runs: ATIF, a document for each trajectory, and ATOF, a log of events from many sessions."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..times import from_iso, from_seconds
from . import common
from . import hermes_turns as turns
from .common import as_count, as_dict, as_list, as_name, as_text
from .contract import Head, NoState, Record, Source

VERSION = 1

_SCOPES = {"agent", "function", "retriever", "embedder", "reranker", "guardrail", "evaluator", "custom"}


class State(Struct):
    seen: dict[str, int] = field(default_factory=dict)
    used: dict[str, dict[str, list[int]]] = field(default_factory=dict)  # Running totals by session and model.
    children: dict[str, bool] = field(default_factory=dict)


def _placed(messages: Iterable[r.Message], at: int | None, model: str | None, state: State) -> Iterator[r.Item]:
    for message in messages:
        yield turns.placed(message, message.session, turns.counted(state.seen, message, message.session), at, model)


def _lanes(used: dict[str, Any]) -> list[int]:
    """`prompt_tokens` has the cached input inside it; Hermes's own `input_tokens` has not."""
    read = as_count(used.get("cache_read_tokens") or used.get("cached_tokens"))
    written = as_count(used.get("cache_write_tokens") or used.get("cache_creation_input_tokens"))
    prompt = as_count(used.get("prompt_tokens"))
    fresh = max(prompt - read - written, 0) if prompt else as_count(used.get("input_tokens"))
    output = as_count(used.get("completion_tokens") or used.get("output_tokens"))
    return [fresh, read, written, output, as_count(used.get("reasoning_tokens"))]


def _running(session: str, model: str | None, at: int | None, lanes: list[int], state: State) -> r.Usage:
    models = state.used[session] = state.used.pop(session, {})
    common.trim(state.used)
    models[model or ""] = [a + b for a, b in zip(lanes, models.get(model or "", [0] * len(lanes)), strict=True)]
    return turns.total(session, list(models).index(model or ""), model, at, models[model or ""])


def _mark(session: str, data: dict[str, Any], at: int | None, state: State) -> Iterator[r.Item]:
    """Hermes marks the start and the end of each turn, and the start of each subagent."""
    if child := as_name(data.get("child_session_id")):
        state.children[child] = True
        common.trim(state.children)
        yield r.Session(child, agent=as_name(data.get("child_role")), parent=session, relation="subagent")
    elif "user_message" in data and "assistant_response" not in data:
        delegated = session in state.children or data.get("platform") == "subagent"
        yield from _placed(turns.said(session, "user", data["user_message"], None, delegated), at, None, state)


def detect_atif(head: Head) -> bool:
    return any(str(record.get("schema_version")).startswith("ATIF-v") for record in head.records)


def parse_atif(record: Record, _: NoState) -> Iterator[r.Item]:
    trajectory = msgspec.json.decode(record.data)
    names = f"{record.path.name} {as_dict(trajectory.get('agent')).get('name')}".lower()
    is_hermes = "hermes" in names or b'"telemetry_schema_version"' in record.data
    if not is_hermes:
        yield r.Origin("atif")
    yield from _trajectory(trajectory, None, is_hermes, State())


def _trajectory(trajectory: dict[str, Any], parent: str | None, is_hermes: bool, state: State) -> Iterator[r.Item]:
    steps, agent = trajectory["steps"], as_dict(trajectory.get("agent"))
    names = (as_name(trajectory.get(name)) for name in ("session_id", "trajectory_id"))
    session = next((name for name in names if name and name != parent), None) or common.fingerprint(parent, steps[:2])
    if parent:
        state.children[session] = True
    yield r.Session(
        session,
        agent=None if is_hermes else as_name(agent.get("name")),
        parent=parent,
        relation="subagent" if parent else None,
        exists=True,
    )
    has_marks = any("user_message" in as_dict(as_dict(step.get("extra")).get("event_payload")) for step in steps)
    spent = 0.0
    for step in steps:
        extra, at = as_dict(step.get("extra")), from_iso(step.get("timestamp"))
        model = as_name(step.get("model_name") or agent.get("model_name"))
        if "event_payload" in extra:
            yield from _mark(session, as_dict(extra["event_payload"]), at, state)
            yield r.Event(
                session, "lifecycle", at, as_text(step.get("message")), r.scoped(session, f"step {step['step_id']}")
            )
        elif not step.get("is_copied_context") and not (has_marks and "llm_request" in extra):
            yield from _placed(_step(session, step, bool(parent)), at, model, state)
            metrics = as_dict(step.get("metrics"))
            if any(lanes := _lanes({**as_dict(metrics.get("extra")), **metrics})):
                cost = common.as_cost(metrics.get("cost_usd"))
                if is_hermes:
                    usage, spent = _running(session, model, at, lanes, state), spent + (cost or 0)
                    cost = spent if cost and len(state.used[session]) == 1 else None
                else:  # With no totals to agree with, each request is a row.
                    usage = turns.total(session, common.fingerprint(step), model, at, lanes)
                    usage.anchor = usage.key
                usage.reported_cost, usage.cost_source = cost, "trace:reported" if cost else None
                yield usage
    for child in as_list(trajectory.get("subagent_trajectories")):
        yield from _trajectory(child, session, is_hermes, state)


def _step(session: str, step: dict[str, Any], delegated: bool) -> list[r.Message]:
    reply = as_dict(as_dict(as_dict(step.get("extra")).get("llm_response")).get("assistant_message"))
    role = "assistant" if reply or step.get("source") == "agent" else as_text(step.get("source"))
    words = reply.get("content") if reply else step.get("message")
    messages = turns.said(session, role, words, step.get("reasoning_content"), delegated)
    for call in as_list(step.get("tool_calls")):
        messages.append(
            turns.called(session, call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
        )
    ids = [call.get("tool_call_id") for call in as_list(step.get("tool_calls"))]
    for number, result in enumerate(as_list(as_dict(step.get("observation")).get("results"))):
        call_id = result.get("source_call_id") or (ids[number] if number < len(ids) else f"step {step['step_id']}")
        messages.append(
            turns.answered(session, call_id, result.get("content"), as_dict(result.get("extra")).get("status"))
        )
    return messages


def detect_atof(head: Head) -> bool:
    return head.has("atof_version", "kind", "uuid")


def parse_atof(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    about = {**as_dict(line.get("category_profile")), **as_dict(line.get("metadata"))}
    session, when = as_name(about.get("session_id")) or record.path.stem, line.get("timestamp")
    at = from_seconds(when / 1e6) if isinstance(when, int) else from_iso(when)
    model, data = as_name(about.get("model") or about.get("model_name")), line.get("data")
    category, starts = as_text(line.get("category")), line.get("scope_category") == "start"
    if line["kind"] == "mark":
        yield from _mark(session, {"platform": about.get("platform"), **as_dict(data)}, at, state)
        yield r.Event(session, as_text(line.get("name")), at)
    elif line["kind"] == "scope" and category == "tool":
        call_id = about.get("tool_call_id") or line["uuid"]
        if starts:
            message = turns.called(session, call_id, line.get("name"), data)
        else:
            message = turns.answered(session, call_id, data, about.get("status"))
        yield from _placed([message], at, model, state)
    elif line["kind"] == "scope" and category == "llm":
        yield from () if starts else _reply(session, as_dict(data), at, model, state)
    elif line["kind"] != "scope" or category not in _SCOPES:
        yield r.Event(session, f"{line['kind']}:{category}", at, unknown=True)


def _reply(session: str, data: dict[str, Any], at: int | None, model: str | None, state: State) -> Iterator[r.Item]:
    reply = data.get("assistant_message")
    yield from _placed(
        turns.said(session, "assistant", as_dict(reply).get("content") if isinstance(reply, dict) else reply),
        at,
        model,
        state,
    )
    if data.get("error"):
        yield r.Event(session, "error", at, as_text(data["error"]))
    if any(lanes := _lanes(as_dict(data.get("usage")))):
        yield _running(session, model, at, lanes, state)


ATIF = Source("atif", "hermes", VERSION, detect_atif, parse_atif)
ATOF = Source("atof", "hermes", VERSION, detect_atof, parse_atof, State)
