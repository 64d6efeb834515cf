"""DeepSeek Harness: a header, then a log of numbered events. As a rule the file is compressed with zstd.

A fork starts with its parent's events, as many as the header's `seedLength` says.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text, prose
from ..contract import Head, Record, Source
from ..places import terminal_agents
from ..shapes import turns

Fields = dict[str, Any]

VERSION = 2
PASSED_OVER = {
    "repeat": "It is a piece of a stream, a queued message or a call, and a whole message has the same.",
    "pruned": "It is a shortened form of an earlier result, made to save room in the model's context.",
    "bookkeeping": "It marks a step of the tool's own work, or holds its settings for a request.",
}
_REPEAT = re.compile(r"assistant/chunk|[\w-]+-chunks|tool/call|tool/code-dispatch-start|agent/inbox/spliced|todo/write")
_BOOKKEEPING = re.compile(r"(?:step|request)/.+|turn/start|session/end-seed|.+-llm-request")
_EVENT = re.compile(
    r"(?:agent-preset|approval|command|compaction|feedback|goal|hook|llm|permission|plan|sandbox|schedule|team"
    r"|tool-workflow)/.+|turn/end"
)
_MESSAGES = ("user/message", "assistant/message", "tool/result")
_EXIT_CODE = r"\[exit code: (-?\d{1,9})\]\s*$"


class State(Struct):
    session: str = ""
    parent: str = ""
    inherited: int = 0  # How many events came from the parent.
    is_subagent: bool = False
    open_calls: dict[str, str] = field(default_factory=dict)


def claims(path: PurePosixPath) -> bool:
    return ".dsh" in path.parts and path.name in ("session.jsonl", "session.jsonl.zstd")


def detect(head: Head) -> bool:
    header = {"type", "version", "id", "createdAt"}
    if not head.path.name.startswith("session.jsonl"):
        header.add("delegationDepth")  # Early releases left it out.
    return any(line.get("type") == "session" and line.keys() >= header for line in head.records)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    kind = as_text(line["type"])
    if kind == "session":
        yield _header(line, state)
        return
    session = state.session or record.path.parent.name
    at = common.from_millis(line.get("time"))
    data = as_dict(line.get("data"))
    is_inherited = as_count(line.get("seq", line.get("seq0"))) < state.inherited
    if is_inherited:
        yield r.Replay(state.parent)
    if kind == "tool/result" and isinstance(line.get("surfaceOp"), dict):
        yield r.PassedOver("pruned")
    elif kind in _MESSAGES:
        yield from _message(line, session, state)
    elif kind == "tool/code-dispatch":
        yield from _nested_call(data, session, at)
    elif kind == "compaction/summary":  # The summary itself follows as a message.
        step = r.Link(session, common.fingerprint(data["compactionId"], at), at=at)
        yield step
        yield r.Event(session, kind, at)
        yield from _usage(as_dict(data.get("usage")), step, data)
    elif kind in ("session/title", "subagent/descriptor"):
        yield r.Session(session, as_name(data.get("title") or data.get("label")))
    elif _REPEAT.fullmatch(kind):
        yield r.PassedOver("repeat")
    elif _BOOKKEEPING.fullmatch(kind):
        yield r.PassedOver("bookkeeping")
    else:
        detail = as_name(as_dict(data.get("reason")).get("kind") or data.get("name"))
        yield r.Event(session, kind, at, detail, unknown=not _EVENT.fullmatch(kind))


def _header(line: Fields, state: State) -> r.Session:
    state.session = as_text(line["id"])
    state.parent = as_text(line.get("parentSession"))
    state.inherited = as_count(line.get("seedLength")) if state.parent else 0
    state.is_subagent = line.get("origin") == "subagent"
    return r.Session(
        state.session,
        cwd=as_name(line.get("cwd")),
        agent=as_name(line.get("agentPreset")) if state.is_subagent else None,
        parent=state.parent or None,
        relation="subagent" if state.is_subagent else None,
        started_at=common.from_millis(line.get("createdAt")),
    )


def _message(line: Fields, session: str, state: State) -> Iterator[r.Item]:
    data = line["data"]
    said = data.get("message", data)
    source = as_dict(said.get("source"))
    role = as_text(said["role"])
    key = as_name(said.get("id")) or r.scoped(session, as_text(line["seq"]))
    at = common.from_millis(line.get("time"))
    message = r.Message(session, key, role, turns.author_of(role), _blocks(said["content"]), at)
    message.model = as_name(source.get("model"))
    if role == "user" and (source.get("kind") != "user" or state.is_subagent):
        message.author = "injected"
    turns.pair_calls(message, state.open_calls)
    yield from turns.rows(message)
    yield from _usage(as_dict(data.get("usage")), r.Link(session, key, at=at), source)


def _blocks(content: Any) -> list[r.Block]:
    blocks: list[r.Block] = []
    for part in as_list(content):
        kind = part["type"]
        if kind == "text":
            blocks += prose(part["text"])
        elif kind == "reasoning":
            blocks.append(r.Thinking(as_text(part["text"])))
        elif kind == "tool-call":
            blocks.append(common.tool_call(as_text(part["id"]), part["name"], part.get("arguments")))
        elif kind == "tool-result":
            blocks += _result(as_text(part["toolCallId"]), part)
        elif kind == "image":
            file = as_dict(part.get("attachment"))
            blocks.append(r.Attachment(as_name(file.get("name")), as_name(file.get("mediaType"))))
        else:
            blocks.append(turns.unknown_block(kind, part))
    return blocks


def _result(key: str, outcome: Fields) -> list[r.Block]:
    failed = bool(outcome.get("isError"))
    blocks = turns.result(key, _blocks(outcome.get("content")), failed)
    for result in turns.results_in(blocks):
        turns.set_exit_code(result, common.exit_code_in(result.text, _EXIT_CODE))
        result.refused = failed and "the user rejected " in result.text[:100]
    return blocks


def _nested_call(data: Fields, session: str, at: int | None) -> Iterator[r.Item]:
    """Yield a call that the model's script made, with its result."""
    key = common.fingerprint(data["subCallId"], at or session)
    blocks = [common.tool_call(key, data["name"], data.get("arguments")), *_result(key, data)]
    yield r.Message(session, key, "tool", "tool", blocks, at, glued=True)


def _usage(counts: Fields, step: r.Link, source: Fields) -> list[r.Usage]:
    return turns.usage(
        step,
        input=counts.get("inputTokens"),
        output=counts.get("outputTokens"),
        cache_read=counts.get("cacheReadTokens"),
        cache_write=counts.get("cacheWriteTokens"),
        reasoning=counts.get("reasoningTokens"),
        model=as_name(source.get("model")),
        provider=as_name(source.get("provider")),
    )


SOURCES = (
    Source(
        "deepseek-harness",
        "deepseek-harness",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.deepseek_harness,
        claims=claims,
        passed_over=PASSED_OVER,
    ),
)
