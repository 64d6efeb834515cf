"""Factory's Droid: a log in Anthropic's shape, and beside it a file with the session's model and token totals."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_dict, as_name, as_text, fingerprint, prose
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..shapes import anthropic, turns
from .chain import Chain

VERSION = 1

_TOTALS_SUFFIX = ".settings.json"
_UNTITLED = "New Session"
_HARNESS_TEXT = r"\s*<system-(?:reminder|notification)>|Contents of \S.* \(lines \d+[-–]\d+ of \d+\):\n"
_EVENTS = ("session_end", "agent_turn_outcome")
_PASSED_OVER = {"todo_state": "It repeats the call that wrote the list."}


class State(Chain):
    session: str = ""
    is_subagent: bool = False


def detect(head: Head) -> bool:
    return any(line.get("type") == "session_start" and "id" in line and "title" in line for line in head.records[:1])


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    kind = as_text(line["type"])
    if kind == "session_start":
        yield _start(line, state)
        return
    session = state.session or record.path.stem
    at = from_iso(line.get("timestamp"))
    key = as_name(line.get("id")) or r.scoped(session, fingerprint(line))
    if kind == "message":
        message = _message(session, key, at, line["message"], state.is_subagent)
        message.parent = as_name(line.get("parentId"))
        state.tie_calls(message)
        yield from turns.rows(message)
    elif kind == "compaction_state":
        yield from turns.rows(r.Message(session, key, "summary", "injected", prose(line.get("summaryText")), at))
        yield r.Event(session, "compaction", at)
    elif kind in _PASSED_OVER:
        yield r.Session(session)
        yield r.PassedOver(kind)
    else:
        yield r.Event(session, kind, at, unknown=kind not in _EVENTS)


def _start(line: dict[str, Any], state: State) -> r.Session:
    state.session = as_text(line["id"])
    titles = (as_name(line.get(name)) for name in ("sessionTitle", "title"))
    title = next((title for title in titles if title and title != _UNTITLED), None)
    facts = r.Session(state.session, title, as_name(line.get("cwd")))
    state.is_subagent = bool(line.get("callingSessionId"))
    facts.parent = as_name(line.get("callingSessionId") or line.get("parent"))
    if facts.parent:
        facts.relation = "subagent" if state.is_subagent else "resume"
    return facts


def _message(session: str, key: str, at: int | None, said: dict[str, Any], is_subagent: bool) -> r.Message:
    role = as_text(said["role"])
    blocks = anthropic.blocks(said.get("content"))
    author = turns.author_of(role)
    if role == "user":
        blocks = [_as_context(block) for block in blocks]
        if is_subagent or said.get("visibility") in ("llm_only", "user_only"):
            author = "injected"
    for result in turns.results_in(blocks):
        result.exit_code = common.exit_code_in(result.text, r"\[Process exited with code (-?\d{1,9})\]\s*$")
        result.is_error = result.is_error or bool(result.exit_code)
    return r.Message(session, key, role, author, blocks, at, as_name(said.get("modelId")))


def _as_context(block: r.Block) -> r.Block:
    if isinstance(block, r.Text) and re.match(_HARNESS_TEXT, block.text):
        return r.Context(block.text)
    return block


def detect_totals(head: Head) -> bool:
    name = head.path.name
    is_of_session = name.endswith(_TOTALS_SUFFIX) and common.UUID.fullmatch(name.removesuffix(_TOTALS_SUFFIX))
    return bool(is_of_session) and head.has("tokenUsage")


def parse_totals(record: Record, _: NoState) -> Iterator[r.Item]:
    totals = msgspec.json.decode(record.data)
    session = record.path.name.removesuffix(_TOTALS_SUFFIX)
    counts = as_dict(totals.get("tokenUsage"))
    yield r.Session(session)
    yield from turns.usage(
        r.Link(session, session, at=from_iso(totals.get("providerLockTimestamp"))),
        input=counts.get("inputTokens"),
        output=counts.get("outputTokens"),
        cache_read=counts.get("cacheReadTokens"),
        cache_write=counts.get("cacheCreationTokens"),
        reasoning=min(common.as_count(counts.get("thinkingTokens")), common.as_count(counts.get("outputTokens"))),
        anchor=None,
        model=as_name(totals.get("model")),
        provider=as_name(totals.get("apiProviderLock")),
    )


SOURCES = (
    Source("droid", "droid", VERSION, detect, parse, State, folders=editors.droid, passed_over=_PASSED_OVER),
    Source("droid-totals", "droid", VERSION, detect_totals, parse_totals, side_file=True),
)
