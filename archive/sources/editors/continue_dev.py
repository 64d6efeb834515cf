"""Continue's sessions and their index. Kiro's editor wrote the same files before version 1."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_cost, as_count, as_dict, as_list, as_name, as_text, fingerprint, from_millis, prose
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..shapes import openai, turns
from .chain import Chain
from .uris import path_of

VERSION = 1

_UNTITLED = ("New Session", "Untitled Session")
_FAILED = {"done": False, "errored": True, "canceled": True}


def _origin_of(head: Head) -> str:
    return "kiro" if {"kiro.kiroagent", "workspace-sessions"} & set(head.path.parts) else "continue"


def detect(origin: str, head: Head) -> bool:
    return any(
        isinstance(chat.get("history"), list)
        and {"sessionId", "title"} <= chat.keys()
        and _origin_of(head) == origin
        and (origin == "kiro" or "workspaceDirectory" in chat)
        for chat in head.records[:1]
    )


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    chat = msgspec.json.decode(record.data)
    session = as_text(chat["sessionId"])
    chain = Chain()
    # The editor has each result twice: with its call, and as a message.
    in_messages = {as_text(item["message"].get("toolCallId")) for item in chat["history"]}
    states: dict[str, dict[str, Any]] = {}
    requests: list[r.Usage] = []
    models = set()
    for item in chat["history"]:
        own_states = {as_text(state.get("toolCallId")): state for state in _call_states(item)}
        states |= own_states
        message = _message(session, chain.last, item, states)
        models.add(message.model)
        yield from chain.add(message)
        requests += _usage(item["message"].get("usage"), message)
        results: list[r.Block] = [
            _result(call, state, "\n".join(as_text(part.get("content")) for part in as_list(state.get("output"))))
            for call, state in own_states.items()
            if call not in in_messages and as_text(state.get("status")) in _FAILED
        ]
        if results:
            yield from turns.rows(_beside(message, "results", results, chain))
        summary = as_text(item.get("conversationSummary"))
        if summary and message.author != "injected":
            yield from turns.rows(_beside(message, "summary", prose(summary), chain))
    models.discard(None)
    only_model = models.pop() if len(models) == 1 else None
    # The total also covers the requests that a compaction took out of the file.
    yield from _usage(chat.get("usage"), r.Link(session, session), anchor=None, model=only_model) or requests
    yield _facts(chat)
    yield chain.end(session)


def _call_states(item: dict[str, Any]) -> list[dict[str, Any]]:
    return [state for state in as_list(item.get("toolCallStates")) or [item.get("toolCallState")] if state]


def _beside(message: r.Message, role: str, blocks: list[r.Block], chain: Chain) -> r.Message:
    """Make a message of what was added to a history item later. It is no step of the chain, so later keys hold."""
    extra = r.Message(message.session, f"{message.key}/{role}", role, "injected", blocks, parent=message.key)
    chain.tie_calls(extra)
    return extra


def _message(session: str, previous: str, item: dict[str, Any], states: dict[str, dict[str, Any]]) -> r.Message:
    said = item["message"]
    role = as_text(said["role"])
    content = said.get("content")
    author = turns.author_of(role)
    blocks = _content(content)
    if role == "tool":
        call = as_text(said.get("toolCallId"))
        blocks = [_result(call, states.get(call, {}), as_text(content))]
    elif role == "thinking":
        author = "assistant"
        blocks = [r.Thinking(block.text) for block in blocks if isinstance(block, r.Text)]
    elif role == "user":
        attached = (as_dict(part) for part in as_list(item.get("contextItems")))
        blocks += [r.Context(as_text(part.get("content")), as_name(part.get("name"))) for part in attached]
    if content and item.get("conversationSummary") == content:
        author = "injected"
    thought = as_text(as_dict(item.get("reasoning")).get("text"))
    if thought.strip():
        blocks.insert(0, r.Thinking(thought))
    calls = as_list(said.get("toolCalls")) or [state.get("toolCall") for state in _call_states(item)]
    blocks += map(_call, calls)
    # A reply is saved while it grows, so with no id it is known by its place alone.
    own_id = as_name(said.get("id")) or fingerprint(previous, role, None if author == "assistant" else content)
    model = _model_of(item) if author == "assistant" else None
    return r.Message(session, r.scoped(session, own_id), role, author, blocks, model=model)


def _content(content: Any) -> list[r.Block]:
    blocks: list[r.Block] = []
    for part in content if isinstance(content, list) else [content]:
        image = as_dict(as_dict(part).get("imageUrl"))
        blocks += [common.attachment_at(image.get("url"))] if image else openai.content(part)
    return blocks


def _call(listed: Any) -> r.ToolCall:
    call = openai.call(listed)
    call.path = call.path or as_name(as_dict(call.input).get("filepath"))
    return call


def _result(call: str, state: dict[str, Any], text: str) -> r.ToolResult:
    status = as_text(state.get("status"))
    return r.ToolResult(call, text, _FAILED.get(status), refused=status == "canceled")


def _model_of(item: dict[str, Any]) -> str | None:
    for log in map(as_dict, as_list(item.get("promptLogs"))):
        return as_name(as_dict(log.get("completionOptions")).get("model") or log.get("modelTitle"))
    return as_name(as_dict(item["message"].get("usage")).get("model"))


def _usage(counts: Any, message: r.Message | r.Link, **fields: Any) -> list[r.Usage]:
    counts = as_dict(counts)
    details = as_dict(counts.get("promptTokensDetails"))
    prompt = as_count(counts.get("promptTokens"))
    cached = as_count(details.get("cachedTokens"))
    cost = as_cost(counts.get("totalCost"))
    return turns.usage(
        message,
        input=prompt,
        output=counts.get("completionTokens"),
        cache_read=cached,
        cache_write=details.get("cacheWriteTokens"),
        # The count is the provider's own. Anthropic's leaves the cache out, and only it counts writes.
        input_includes_cache=prompt >= cached and not details.get("cacheWriteTokens"),
        reported_cost=cost,
        cost_source="continue:estimated" if cost else None,
        **fields,
    )


def _facts(chat: dict[str, Any]) -> r.Session:
    title = as_name(chat.get("title"))
    created = chat.get("dateCreated")
    return r.Session(
        as_text(chat["sessionId"]),
        title=None if title in _UNTITLED else title,
        cwd=path_of(chat.get("workspaceDirectory")),
        started_at=from_millis(created) or from_iso(created),
    )


def detect_index(origin: str, head: Head) -> bool:
    return head.path.name == "sessions.json" and head.has("sessionId", "dateCreated") and _origin_of(head) == origin


def parse_index(record: Record, _: NoState) -> Iterator[r.Item]:
    yield _facts(msgspec.json.decode(record.data))


SOURCES = (
    Source("continue", "continue", VERSION, partial(detect, "continue"), parse, folders=editors.continue_dev),
    Source("continue-index", "continue", VERSION, partial(detect_index, "continue"), parse_index, side_file=True),
    Source("kiro-editor", "kiro", VERSION, partial(detect, "kiro"), parse),
    Source("kiro-editor-index", "kiro", VERSION, partial(detect_index, "kiro"), parse_index, side_file=True),
)
