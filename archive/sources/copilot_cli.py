"""GitHub Copilot CLI sessions: a log of events."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..times import from_iso
from . import common
from .common import as_count, as_dict, as_list, as_name, as_text, prose
from .contract import Head, Record, Source

VERSION = 1

_QUIET = {
    "assistant.turn_start",
    "assistant.turn_end",
    "hook.start",
    "tool.execution_start",
    "session.usage_checkpoint",
}
_EVENTS = ("session.", "hook.", "permission.", "subagent.", "skill.", "abort", "tool.user_requested")
_LANES = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "reasoningTokens")
_EXIT_CODE = r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*$"


class State(Struct):
    session: str = ""
    model: str | None = None
    run: int = 0  # Each start or resume begins a run, which ends with its totals.
    written: dict[str, int] = field(default_factory=dict)  # Output tokens in this run, by model.
    totals: dict[str, list[int]] = field(default_factory=dict)  # As the last shutdown gave them.


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [common.tool_home(environment, "COPILOT_HOME", home / ".copilot") / "session-state"]


def claims(path: PurePosixPath) -> bool:
    return path.match("session-state/*/events.jsonl")


def detect(head: Head) -> bool:
    return any(
        line.get("type") == "session.start" and "copilotVersion" in as_dict(line.get("data")) for line in head.records
    )


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    kind, data, at = line["type"], as_dict(line.get("data")), from_iso(line.get("timestamp"))
    if kind in _QUIET:
        return
    session = state.session = state.session or as_name(data.get("sessionId")) or record.path.parent.name
    key = r.scoped(session, line.get("id") or common.fingerprint(record.data))
    if kind.startswith("session."):
        yield from _lifecycle(kind, data, at, state)
    if kind == "user.message":
        blocks = prose(data.get("content"))
        blocks += [
            r.Attachment(as_name(f.get("displayName") or f.get("path"))) for f in as_list(data.get("attachments"))
        ]
        automatic = data.get("source") not in (None, "user") or data.get("parentToolCallId") or line.get("agentId")
        yield r.Message(session, key, "user", "injected" if automatic else "human", blocks, at)
    elif kind in ("system.message", "system.notification"):
        yield r.Message(session, key, "system", "injected", prose(data.get("content")), at)
    elif kind in ("assistant.message", "assistant.reasoning"):
        yield from _reply(key, kind, data, at, state)
    elif kind == "tool.execution_complete":
        yield r.Message(session, key, "tool", "tool", [_result(session, data)], at)
    else:
        detail = data.get("hookType") or data.get("message") or data.get("newModel") or data.get("result")
        yield r.Event(session, kind, at, as_text(detail) or None, unknown=not kind.startswith(_EVENTS))


def _lifecycle(kind: str, data: dict[str, Any], at: int | None, state: State) -> Iterator[r.Item]:
    state.model = as_name(data.get("selectedModel") or data.get("newModel")) or state.model
    if kind == "session.start":
        place, started = as_dict(data.get("context")), from_iso(data.get("startTime"))
        host, name = place.get("repositoryHost"), place.get("repository")
        yield r.Session(
            state.session,
            cwd=as_name(place.get("cwd")),
            branch=as_name(place.get("branch")),
            started_at=started,
            repository_url=f"https://{host}/{name}" if host and name else None,
            exists=True,
        )
    elif kind == "session.title_changed":
        yield r.Session(state.session, as_name(data.get("title")))
    elif kind == "session.shutdown":
        for model, metrics in as_dict(data.get("modelMetrics")).items():
            yield from _totals(model, [as_count(metrics["usage"].get(lane)) for lane in _LANES], at, state)
    if kind in ("session.shutdown", "session.resume"):
        state.run, state.written = state.run + 1, {}


def _usage(model: str | None, at: int | None, state: State, **counts: Any) -> r.Usage:
    return r.Usage(state.session, r.scoped(state.session, f"{state.run}/{model}"), None, model, at, **counts)


def _totals(model: str, lanes: list[int], at: int | None, state: State) -> Iterator[r.Item]:
    """Some versions count on after a resume, and some start again. The output of this run's messages tells which."""
    rise = [now - then for now, then in zip(lanes, state.totals.get(model, [0] * len(lanes)), strict=True)]
    state.totals[model] = lanes
    counted_on = min(rise) >= 0 and rise[3] >= state.written.get(model, 0)
    prompt, read, written, output, reasoning = rise if counted_on else lanes
    if prompt or output:
        fresh = max(prompt - read - written, 0)
        yield _usage(
            model, at, state, input=fresh, cache_read=read, cache_write=written, output=output, reasoning=reasoning
        )


def _reply(key: str, kind: str, data: dict[str, Any], at: int | None, state: State) -> Iterator[r.Item]:
    model, only_thinks = as_name(data.get("model")) or state.model, kind == "assistant.reasoning"
    thought = as_text(data.get("content" if only_thinks else "reasoningText"))
    blocks: list[r.Block] = [r.Thinking(thought)] if thought else []
    blocks += [] if only_thinks else prose(data.get("content"))
    for call in as_list(data.get("toolRequests")):
        blocks.append(
            common.tool_call(r.scoped(state.session, call["toolCallId"]), call["name"], call.get("arguments"))
        )
    if blocks:
        yield r.Message(state.session, key, "assistant", "assistant", blocks, at, model)
    if output := as_count(data.get("outputTokens")):  # All that is known of a run that never shuts down.
        state.written[model or ""] = total = state.written.get(model or "", 0) + output
        yield _usage(model, at, state, output=total, final=False)


def _result(session: str, data: dict[str, Any]) -> r.ToolResult:
    error = as_dict(data.get("error"))
    text = as_text(as_dict(data.get("result")).get("content") or error.get("message"))
    code = common.exit_code_in(text, _EXIT_CODE)
    failed = bool(code) or not data["success"] if "success" in data else None
    refused = error.get("code") in ("rejected", "denied")
    return r.ToolResult(r.scoped(session, data["toolCallId"]), text, failed, code, refused)


SOURCE = Source("copilot-cli", "copilot-cli", VERSION, detect, parse, State, folders=folders, claims=claims)
SOURCES = (SOURCE,)
