"""Grok account exports: one document, read a chat at a time."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...schemas import records as r
from .. import jsontext
from ..texts import strings_in
from ..times import from_iso
from . import trees
from .common import as_dict, as_list, as_name, as_text, fingerprint, from_millis, prose
from .contract import Head, NoState, Record, Source

VERSION = 1

_CHAT = rb'\{\s*"(?:conversation"\s*:\s*\{|responses"\s*:\s*\[)'  # Inside a string, these quotes would be escaped.


def detect(head: Head) -> bool:
    """Know an export by its first bytes, as the whole document may be too large to decode."""
    if head.records or not head.opens(b"{") or b'}\n{"' in head.data:  # A log, not one document.
        return False
    return b'"responses"' in head.data and bool(re.search(rb'"conversations"\s*:\s*\[\s*' + _CHAT, head.data))


def _time(value: Any) -> int | None:
    """Read a time that is ISO text or milliseconds, either of which may be wrapped as MongoDB does."""
    if isinstance(value, dict):
        value = value.get("$date")
    if isinstance(value, dict):
        return from_millis(int(value["$numberLong"]))
    return from_iso(value) or from_millis(value)


def _id(fields: dict[str, Any], name: str) -> str | None:
    return next(iter(strings_in([fields.get(name), fields.get("id"), fields.get("_id")])), None)


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    end = jsontext.value_end(record.data, 0)  # A record runs on to the start of the next chat.
    if end == jsontext.TRUNCATED:
        yield r.Problem("truncated", "The file ends before its JSON does.")
        return
    if end < 0:
        yield r.Problem("bad_json", "Not valid JSON.")
        return
    try:
        item = msgspec.json.decode(record.data[:end])
    except msgspec.DecodeError:
        item = msgspec.json.decode(jsontext.mend(record.data[:end]))
    yield from _chat(item)


def _chat(item: dict[str, Any]) -> Iterator[r.Item]:
    chat = item["conversation"]
    listed = [as_dict(wrapper.get("response", wrapper)) for wrapper in item["responses"]]
    session = _id(chat, "conversation_id") or fingerprint(chat.get("create_time"), chat.get("title"))
    turns = {_id(turn, "response_id") or str(number): turn for number, turn in enumerate(listed)}
    times = {key: _time(turn.get("create_time")) for key, turn in turns.items()}
    parents = {key: as_name(turn.get("parent_response_id")) for key, turn in turns.items()}
    if not any(parents.values()):
        order = sorted(turns, key=lambda key: times[key] or 0)
        parents = dict(zip(order, [None, *order], strict=False))
    leaf = as_name(chat.get("leaf_response_id"))
    if leaf not in turns:
        leaf = trees.newest_leaf(parents, times)
    revision = _time(chat.get("modify_time")) or 0
    for key, above, depth in trees.in_reading_order(parents, times, leaf):
        role = as_text(turns[key].get("sender")).lower()
        model = None if role == "human" else _model(turns[key]) or _model(turns.get(above or "", {}))
        parent = r.scoped(session, above) if above else trees.without_parent(parents[key])
        yield r.Message(
            session,
            r.scoped(session, key),
            role,
            "human" if role == "human" else "assistant",
            _blocks(turns[key]),
            times[key],
            model,
            parent,
            revision=revision,
            depth=depth,
        )
    yield r.Session(
        session,
        as_name(chat.get("title")),
        leaf=leaf and r.scoped(session, leaf),
        started_at=_time(chat.get("create_time")),
        revision=revision,
        exists=True,
    )


def _model(turn: dict[str, Any]) -> str | None:
    """Return the model that a turn names. As a rule only the prompt does."""
    details = as_dict(as_dict(turn.get("metadata")).get("requestModelDetails"))
    return as_name(turn.get("model") or details.get("modelId"))


def _blocks(turn: dict[str, Any]) -> list[r.Block]:
    blocks: list[r.Block] = [r.Thinking(as_text(turn["thinking_trace"]))] if turn.get("thinking_trace") else []
    blocks += prose(turn.get("message"))
    blocks += map(r.Attachment, strings_in([turn.get("file_attachments"), turn.get("generated_image_urls")]))
    pages = map(as_dict, as_list(turn.get("web_search_results")))
    cited = [" ".join(strings_in([page.get("title"), page.get("url")])) for page in pages]
    if cited:
        blocks.append(r.Context("\n".join(cited), "citations"))
    return blocks


SOURCE = Source("grok", "grok", VERSION, detect, parse, layout="marked", starts=_CHAT)
