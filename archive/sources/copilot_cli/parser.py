"""GitHub Copilot CLI sessions: a journal of events, which a long session rotates into numbered files."""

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
from ..contract import Head, Record, Source
from ..places import agents
from . import side
from .usage import Ledger

VERSION = 2

_PASSED_OVER = {
    "assistant.turn_start": "It only marks the start of a request.",
    "assistant.turn_end": "It only marks the end of a request.",
    "hook.start": "A hook's input, which repeats the prompt or call that set it off.",
    "tool.execution_start": "It repeats a call in the reply before it.",
    "session.usage_checkpoint": "A running total of requests that are counted elsewhere.",
    "checkpoint": "A rotated journal repeats this event from an earlier file.",
    "empty reply": "A reply with no words and no calls.",
}
_KNOWN_EVENTS = (
    "session.",
    "hook.",
    "permission.",
    "subagent.",
    "skill.",
    "abort",
    "assistant.fusion_phase_",
    "external_tool.",
    "human_response.recorded",
    "mcp.oauth_",
    "tool_search.activated",
)
# Events that put the harness's words before the model, each with the field that holds them.
_INJECTED_FIELD = {
    "system.message": "content",
    "system.notification": "content",
    "instruction.update": "content",
    "skill.invoked": "content",
    "session.mode_notice_delivered": "content",
    "session.compaction_complete": "summaryContent",
    "session.handoff": "summary",
}
_DETAIL_FIELDS = ("hookType", "message", "newModel", "result", "summary", "prompt", "error", "content", "response")
_LAST_RELEASE_WITHOUT_ROTATION = [1, 0, 85]
_JOURNAL_NAME = re.compile(r"events(\.\d+)?\.jsonl")
_EXIT_CODE = r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*$"
_ANSWER_SUFFIX = "/answer"
_FEEDBACK = "User feedback: "


class Line(Struct, rename="camel"):
    type: str
    data: Any = None
    id: str | None = None
    timestamp: Any = None
    agent_id: str | None = None
    checkpoint: Any = None


class State(Struct):
    session: str = ""
    model: str | None = None
    request: str | None = None  # The id of the last reply's request, which may come in several events.
    ledger: Ledger = field(default_factory=Ledger)


_decode_line = msgspec.json.Decoder(Line).decode


def claims(path: PurePosixPath) -> bool:
    return path.match("session-state/*/*") and _JOURNAL_NAME.fullmatch(path.name) is not None


def detect(head: Head) -> bool:
    marks = {"session.start": "copilotVersion", "session.journal_link": "previousFile"}
    return any(marks.get(as_text(line.get("type"))) in as_dict(line.get("data")) for line in head.records)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = _decode_line(record.data)
    data = as_dict(line.data)
    if line.type in _PASSED_OVER and not data.get("programToolCallId"):
        yield r.PassedOver(line.type)
        return
    if not state.session:
        state.session = as_name(data.get("sessionId")) or record.path.parent.name
        state.ledger.may_rotate = _may_rotate(line.type, data)
    at = from_iso(line.timestamp)
    key = r.scoped(state.session, line.id or common.fingerprint(record.data))
    agent = line.agent_id or as_name(data.get("parentToolCallId"))
    messages = list(_messages(line.type, data, key, at, state))
    for message in messages:
        # The person answers in the main session, even where a subagent asked.
        if agent and not message.key.endswith(_ANSWER_SUFFIX):
            message.session = r.scoped(state.session, agent)
            message.author = "injected" if message.author == "human" else message.author
            yield r.Session(message.session, parent=state.session, relation="subagent")
        yield message
    if line.checkpoint:
        state.model = as_name(data.get("selectedModel") or data.get("newModel")) or state.model
        if not messages:
            yield r.PassedOver("checkpoint")
        return
    yield from _session_facts(line.type, data, agent, state)
    yield from _usage(line.type, data, at, state)
    if line.type.startswith(_KNOWN_EVENTS):
        yield r.Event(state.session, line.type, at, _detail(line.type, data))
    elif line.type in ("assistant.message", "assistant.reasoning") and not messages:
        yield r.PassedOver("empty reply")
    elif not messages:
        yield r.Event(state.session, line.type, at, _detail(line.type, data), unknown=line.type not in _INJECTED_FIELD)


def _may_rotate(first_kind: str, data: dict[str, Any]) -> bool:
    if first_kind != "session.start":
        return first_kind in ("session.journal_link", "session.resume")
    release = [int(number) for number in re.findall(r"\d{1,9}", as_text(data.get("copilotVersion")))]
    return release[:3] > _LAST_RELEASE_WITHOUT_ROTATION


def _detail(kind: str, data: dict[str, Any]) -> str | None:
    if kind in _INJECTED_FIELD:  # Its words are a message.
        return as_name(data.get("name") or data.get("error"))
    return next((as_text(data[name]) for name in _DETAIL_FIELDS if data.get(name)), None)


def _session_facts(kind: str, data: dict[str, Any], agent: str | None, state: State) -> Iterator[r.Session]:
    if kind.startswith("session.") and not agent:
        state.model = as_name(data.get("selectedModel") or data.get("newModel")) or state.model
    if kind == "session.start":
        place = as_dict(data.get("context"))
        host = place.get("repositoryHost")
        repository = place.get("repository")
        started_at = from_iso(data.get("startTime"))
        state.ledger.numbering.started_at = started_at
        yield r.Session(
            state.session,
            cwd=as_name(place.get("cwd")),
            branch=as_name(place.get("branch")),
            started_at=started_at,
            repository_url=f"https://{host}/{repository}" if host and repository else None,
            exists=True,
            tool_version=as_name(data.get("copilotVersion")),
        )
    elif kind == "session.title_changed":
        yield r.Session(state.session, as_name(data.get("title")))
    elif kind == "subagent.started":
        call = as_text(data.get("toolCallId"))
        yield r.Session(
            r.scoped(state.session, agent or call),
            agent=as_name(data.get("agentName")),
            spawned_by=r.scoped(state.session, call),
        )


def _usage(kind: str, data: dict[str, Any], at: int | None, state: State) -> Iterator[r.Usage]:
    """Yields an event's token counts. A subagent's go to the main session, because its totals include them."""
    ledger = state.ledger
    if kind == "assistant.message":
        request = as_name(data.get("apiCallId"))
        continues = bool(data.get("chunkIndex") or (request and request == state.request))
        state.request = request
        output = as_count(data.get("outputTokens"))
        model = as_name(data.get("model")) or state.model
        yield from ledger.reply(state.session, model, at, output, continues)
    elif kind == "session.compaction_complete":
        yield from ledger.request(state.session, as_dict(data.get("compactionTokensUsed")), state.model, at)
    elif kind == "session.shutdown":
        yield from ledger.shutdown(state.session, as_dict(data.get("modelMetrics")), at)
    elif kind == "session.resume":
        ledger.end_run()


def _messages(kind: str, data: dict[str, Any], key: str, at: int | None, state: State) -> Iterator[r.Message]:
    session = state.session
    if kind == "user.message":
        automatic = data.get("source") not in (None, "user") or data.get("isAutopilotContinuation")
        blocks = prose(data.get("content"))
        blocks += [_attachment(file) for file in as_list(data.get("attachments"))]
        yield r.Message(session, key, "user", "injected" if automatic else "human", blocks, at)
    elif kind in ("assistant.message", "assistant.reasoning"):
        if blocks := _reply(session, kind, data):
            model = as_name(data.get("model")) or state.model
            yield r.Message(session, key, "assistant", "assistant", blocks, at, model)
    elif kind in ("tool.user_requested", "tool.execution_start"):  # The user's "!", or a call that a program made.
        call = common.tool_call(r.scoped(session, data["toolCallId"]), data["toolName"], data.get("arguments"))
        yield r.Message(session, key, "tool", "tool", [call], at)
    elif kind == "tool.execution_complete":
        result = _result(session, data)
        yield r.Message(session, key, "tool", "tool", [result, *_images(data)], at)
        if result.refused:
            yield from _answer(session, data, result.text.partition(_FEEDBACK)[2], at)
    elif kind == "permission.completed":
        yield from _answer(session, data, as_dict(data.get("result")).get("feedback"), at)
    elif kind == "human_response.recorded" and data.get("actor") == "human_response":
        response = as_dict(data.get("response"))
        typed = response.get("answer") if response.get("wasFreeform") else response.get("feedback")
        yield from _answer(session, data, typed, at)
    elif kind in _INJECTED_FIELD:
        blocks = prose(data.get(_INJECTED_FIELD[kind]))
        if blocks or kind.startswith("system."):
            yield r.Message(session, key, "system", "injected", blocks, at)


def _answer(session: str, data: dict[str, Any], words: Any, at: int | None) -> Iterator[r.Message]:
    """Yields what the person typed in answer to a call. Several events may hold it, so its key is the call's."""
    if blocks := prose(as_text(words).strip()):
        key = r.scoped(session, f"{data.get('toolCallId') or data.get('requestId')}{_ANSWER_SUFFIX}")
        yield r.Message(session, key, "user", "human", blocks, at)


def _attachment(file: dict[str, Any]) -> r.Attachment:
    return r.Attachment(
        name=as_name(file.get("displayName") or file.get("path")),
        media_type=as_name(file.get("mimeType")),
        text=as_name(file.get("text")),
        data=as_name(file.get("data")),
    )


def _images(data: dict[str, Any]) -> list[r.Attachment]:
    return [_attachment(file) for file in as_list(as_dict(data.get("result")).get("binaryResultsForLlm"))]


def _reply(session: str, kind: str, data: dict[str, Any]) -> list[r.Block]:
    if kind == "assistant.reasoning":
        return [r.Thinking(as_text(data["content"]))] if data.get("content") else []
    blocks: list[r.Block] = []
    if data.get("reasoningText"):
        blocks.append(r.Thinking(as_text(data["reasoningText"])))
    blocks += prose(data.get("content"))
    for call in as_list(data.get("toolRequests")):
        blocks.append(common.tool_call(r.scoped(session, call["toolCallId"]), call["name"], call.get("arguments")))
    return blocks


def _result(session: str, data: dict[str, Any]) -> r.ToolResult:
    error = as_dict(data.get("error"))
    text = as_text(as_dict(data.get("result")).get("content") or error.get("message"))
    stated = as_dict(data.get("shellExecution")).get("exitCode")
    exit_code = stated if type(stated) is int and abs(stated) < 1 << 33 else common.exit_code_in(text, _EXIT_CODE)
    failed = None
    if "success" in data:
        failed = bool(exit_code) or not data["success"]
    refused = error.get("code") in ("rejected", "denied")
    return r.ToolResult(r.scoped(session, data["toolCallId"]), text, failed, exit_code, refused)


SOURCE = Source(
    "copilot-cli",
    "copilot-cli",
    VERSION,
    detect,
    parse,
    State,
    folders=agents.copilot_cli,
    claims=claims,
    passed_over=_PASSED_OVER,
)
SOURCES = (SOURCE, side.STORE, side.WORKSPACE, side.PLAN)
