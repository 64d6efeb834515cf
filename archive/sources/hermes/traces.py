"""Traces of agent runs: ATIF, a document for each trajectory, and ATOF, a log of events from many sessions."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_iso, from_seconds
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text
from ..contract import Head, NoState, Record, Source
from . import turns
from .turns import Tokens

VERSION = 3

_SCOPES = {"agent", "function", "retriever", "embedder", "reranker", "guardrail", "evaluator", "custom"}
_PASSED_OVER = {
    "request": "The input of a request, which repeats the conversation so far.",
    "empty reply": "The end of a request, with no words and no token counts.",
    "scope": "The start or end of a step of the agent's own code.",
}


class State(Struct):
    seen: dict[str, int] = field(default_factory=dict)
    children: dict[str, bool] = field(default_factory=dict)


def _placed(messages: Iterable[r.Message], at: int | None, model: str | None, state: State) -> Iterator[r.Item]:
    for message in messages:
        count = turns.counted(state.seen, message, message.session)
        yield turns.placed(message, message.session, count, at, model)


def _tokens(used: dict[str, Any]) -> Tokens:
    """Returns a request's counts. `prompt_tokens` has the cached input inside it, and `input_tokens` has not."""
    read = as_count(used.get("cache_read_tokens") or used.get("cached_tokens"))
    written = as_count(used.get("cache_write_tokens") or used.get("cache_creation_input_tokens"))
    prompt = as_count(used.get("prompt_tokens"))
    fresh = max(prompt - read - written, 0) if prompt else as_count(used.get("input_tokens"))
    output = as_count(used.get("completion_tokens") or used.get("output_tokens"))
    return Tokens(fresh, read, written, output, as_count(used.get("reasoning_tokens")))


def _costed(usage: r.Usage, cost: float | None) -> r.Usage:
    if cost:
        usage.reported_cost = cost
        usage.cost_source = "trace:reported"
    return usage


def _request(session: str, place: str, model: str | None, at: int | None, tokens: Tokens) -> r.Usage:
    usage = turns.total(session, place, model, at, tokens)
    usage.anchor = usage.key
    return usage


def _hermes_request(session: str, model: str | None, at: int | None, tokens: Tokens, state: State) -> r.Usage:
    """Returns a request under the key that it has in both kinds of trace, which share neither its id nor its time."""
    prompt = tokens.input_tokens + tokens.cache_read_tokens + tokens.cache_write_tokens
    place = common.numbered(state.seen, session, prompt, tokens.output_tokens)
    return _request(session, place, model, at, tokens)


def _mark(session: str, data: dict[str, Any], at: int | None, state: State) -> Iterator[r.Item]:
    """Reads one of the marks that Hermes makes at the start and end of a turn, and at the start of a subagent."""
    if child := as_name(data.get("child_session_id")):
        state.children[child] = True
        common.trim(state.children)
        yield r.Session(child, agent=as_name(data.get("child_role")), parent=session, relation="subagent")
    elif "user_message" in data and "assistant_response" not in data:
        automatic = session in state.children or data.get("platform") in ("subagent", "cron")
        messages = turns.said(session, "user", data["user_message"], automatic=automatic)
        yield from _placed(messages, at, None, state)


def detect_atif(head: Head) -> bool:
    return any(str(record.get("schema_version")).startswith("ATIF-v") for record in head.records)


def parse_atif(record: Record, _: NoState) -> Iterator[r.Item]:
    trajectory = msgspec.json.decode(record.data)
    names = f"{record.path.name} {as_dict(trajectory.get('agent')).get('name')}".lower()
    is_hermes = "hermes" in names or b'"telemetry_schema_version"' in record.data
    if not is_hermes:
        yield r.Origin("atif")
    yield from _trajectory(trajectory, None, is_hermes, State())


def _session_of(trajectory: dict[str, Any], parent: str | None) -> str:
    """Returns the trajectory's key. A subagent may share its parent's `session_id`."""
    for field_name in ("session_id", "trajectory_id"):
        name = as_name(trajectory.get(field_name))
        if name and name != parent:
            return name
    return common.fingerprint(parent, trajectory["steps"][:2])


def _trajectory(trajectory: dict[str, Any], parent: str | None, is_hermes: bool, state: State) -> Iterator[r.Item]:
    steps = trajectory["steps"]
    agent = as_dict(trajectory.get("agent"))
    session = _session_of(trajectory, parent)
    if parent:
        state.children[session] = True
    yield r.Session(
        session,
        agent=None if is_hermes else as_name(agent.get("name")),
        parent=parent,
        relation="subagent" if parent else None,
        exists=True,
        tool_version=as_name(agent.get("version")),
    )
    has_marks = any("user_message" in as_dict(as_dict(step.get("extra")).get("event_payload")) for step in steps)
    for step in steps:
        extra = as_dict(step.get("extra"))
        at = from_iso(step.get("timestamp"))
        model = as_name(step.get("model_name") or agent.get("model_name"))
        repeats_prompt = has_marks and "llm_request" in extra
        if "event_payload" in extra:
            yield from _mark(session, as_dict(extra["event_payload"]), at, state)
            key = r.scoped(session, f"step {step['step_id']}")
            yield r.Event(session, "lifecycle", at, as_text(step.get("message")), key)
        elif not step.get("is_copied_context") and not repeats_prompt:
            yield from _placed(_step(session, step, bool(parent)), at, model, state)
            metrics = as_dict(step.get("metrics"))
            tokens = _tokens({**as_dict(metrics.get("extra")), **metrics})
            cost = common.as_cost(metrics.get("cost_usd"))
            if any(tokens) and is_hermes:
                yield _costed(_hermes_request(session, model, at, tokens, state), cost)
            elif any(tokens):
                yield _costed(_request(session, common.fingerprint(step), model, at, tokens), cost)
    for child in as_list(trajectory.get("subagent_trajectories")):
        yield from _trajectory(child, session, is_hermes, state)


def _step(session: str, step: dict[str, Any], is_subagent: bool) -> list[r.Message]:
    response = as_dict(as_dict(step.get("extra")).get("llm_response"))
    reply = as_dict(response.get("assistant_message"))
    role = "assistant" if reply or step.get("source") == "agent" else as_text(step.get("source"))
    words = reply.get("content") if reply else step.get("message")
    messages = turns.said(session, role, words, step.get("reasoning_content"), is_subagent)
    call_ids = []
    for call in as_list(step.get("tool_calls")):
        call_id = call.get("tool_call_id")
        call_ids.append(call_id)
        messages.append(turns.called(session, call_id, call.get("function_name"), call.get("arguments")))
    for number, result in enumerate(as_list(as_dict(step.get("observation")).get("results"))):
        call_id = result.get("source_call_id")
        if not call_id:
            call_id = call_ids[number] if number < len(call_ids) else f"step {step['step_id']}"
        status = as_dict(result.get("extra")).get("status")
        messages += turns.answered(session, call_id, result.get("content"), status)
    return messages


def detect_atof(head: Head) -> bool:
    return head.has("atof_version", "kind", "uuid")


def parse_atof(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    about = {**as_dict(line.get("category_profile")), **as_dict(line.get("metadata"))}
    session = as_name(about.get("session_id")) or record.path.stem
    timestamp = line.get("timestamp")
    at = from_seconds(timestamp / 1e6) if isinstance(timestamp, int) else from_iso(timestamp)
    data = line.get("data")
    category = as_text(line.get("category"))
    is_start = line.get("scope_category") == "start"
    if line["kind"] == "mark":
        yield from _mark(session, {"platform": about.get("platform"), **as_dict(data)}, at, state)
        yield r.Event(session, as_text(line.get("name")), at)
    elif line["kind"] == "scope" and category == "tool":
        call_id = about.get("tool_call_id") or line["uuid"]
        if is_start:
            messages = [turns.called(session, call_id, line.get("name"), data)]
        else:
            messages = turns.answered(session, call_id, data, about.get("status"))
        yield from _placed(messages, at, _model(about), state)
    elif line["kind"] == "scope" and category == "llm":
        if is_start:
            yield r.PassedOver("request")
        else:
            yield from list(_reply(session, as_dict(data), about, at, state)) or [r.PassedOver("empty reply")]
    elif line["kind"] == "scope" and category in _SCOPES:
        yield r.PassedOver("scope")
    else:
        yield r.Event(session, f"{line['kind']}:{category}", at, unknown=True)


def _model(about: dict[str, Any]) -> str | None:
    return as_name(about.get("model") or about.get("model_name"))


def _reply(session: str, data: dict[str, Any], about: dict[str, Any], at: int | None, state: State) -> Iterator[r.Item]:
    reply = data.get("assistant_message")
    words = reply.get("content") if isinstance(reply, dict) else reply
    yield from _placed(turns.said(session, "assistant", words), at, _model(about), state)
    if data.get("error"):
        yield r.Event(session, "error", at, as_text(data["error"]))
    tokens = _tokens(as_dict(data.get("usage")))
    if any(tokens):
        usage = _hermes_request(session, _model(about), at, tokens, state)
        usage.provider = as_name(about.get("provider"))
        yield usage


ATIF = Source("atif", "hermes", VERSION, detect_atif, parse_atif)
ATOF = Source("atof", "hermes", VERSION, detect_atof, parse_atof, State, passed_over=_PASSED_OVER)
