"""Mistral Vibe: a session's folder has OpenAI's messages, without times, and `meta.json` with its totals.

The messages do not name their session, so it is known by the short id in its folder's name, as in `vibe --resume`.
"""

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
from ..contract import Head, NoState, Record, Source
from ..places import terminal_agents
from ..shapes import openai, turns

Fields = dict[str, Any]

VERSION = 1
_FOLDER = re.compile(r"(?P<prefix>.+)_(?P<day>\d{8})_(?P<time>\d{6})_(?P<id>[0-9a-f]{8})")
_SHORT_ID = 8
_EXIT_CODE = r"(?m)^(?:returncode|exit_code|Return code): (-?\d{1,9})"
_META_FIELDS = ("session_id", "parent_session_id", "start_time", "title", "git_branch", "stats", "total_messages")
# Between them, these count every message that a session's own turns add.
_OWN_MESSAGE_COUNTS = ("steps", "tool_calls_succeeded", "tool_calls_failed", "tool_calls_rejected")


class State(Struct):
    open_calls: dict[str, str] = field(default_factory=dict)
    seen: dict[str, int] = field(default_factory=dict)


def _session(folder: PurePosixPath) -> r.Session:
    """Read what the name of a session's folder says. A subagent's lies in `agents`, in its parent's."""
    name = _FOLDER.fullmatch(folder.name)
    if name is None:
        raise ValueError("The folder is not named as a session's is.")
    facts = r.Session(name["id"], started_at=from_iso(f"{name['day']}T{name['time']}"))
    if folder.parent.name == "agents" and _FOLDER.fullmatch(folder.parent.parent.name):
        facts.parent = _session(folder.parent.parent).session
        facts.session = r.scoped(facts.parent, facts.session)
        facts.relation = "subagent"
        facts.agent = name["prefix"]
    return facts


def _is_in_session(path: PurePosixPath, name: str) -> bool:
    return path.name == name and _FOLDER.fullmatch(path.parent.name) is not None


def claims(path: PurePosixPath) -> bool:
    return ".vibe" in path.parts and _is_in_session(path, "messages.jsonl")


def detect(head: Head) -> bool:
    return _is_in_session(head.path, "messages.jsonl") and head.has("role")


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    role = as_text(line["role"])
    facts = _session(record.path.parent)
    yield facts
    key = _key(line, facts.session, state)
    message = r.Message(facts.session, key, role, turns.author_of(role), openai.blocks(line))
    text = as_text(line.get("content"))
    if line.get("injected") or (role == "user" and facts.parent):
        message.author = "injected"
    elif role == "user" and as_name(line.get("input_text")) not in (None, text):
        message.blocks = [*prose(line["input_text"]), r.Context(text)]
    message.blocks += map(_image, as_list(line.get("images")))
    for result in turns.results_in(message.blocks):
        _add_outcome(result)
    turns.pair_calls(message, state.open_calls)
    yield from turns.rows(message)
    if line.get("injected") and "<compaction_summary>" in text and len(state.seen) == 1 and not facts.parent:
        yield r.Session(facts.session, relation="compaction", weight=1)


def _key(line: Fields, session: str, state: State) -> str:
    """Return a key that holds in the copies which a rewind or a fork makes. A result has no id but its call's."""
    numbered = common.numbered(state.seen, line["role"], line.get("content"), line.get("tool_calls"))
    call_id = as_text(line.get("tool_call_id"))
    if call_id in state.open_calls:
        return f"{state.open_calls[call_id]}/{call_id}"
    return as_name(line.get("message_id")) or r.scoped(session, numbered)


def _image(image: Fields) -> r.Attachment:
    source = as_dict(image.get("source")) or image
    name = as_name(image.get("alias") or source.get("path"))
    return r.Attachment(name, as_name(image.get("mime_type")), data=as_name(source.get("data")))


def _add_outcome(result: r.ToolResult) -> None:
    """The tool wraps what went wrong in an element."""
    result.refused = result.text.startswith("<user_cancellation>")
    result.is_error = result.refused or result.text.startswith("<tool_error>")
    if result.is_error:
        result.exit_code = common.exit_code_in(result.text[:400], _EXIT_CODE)
    elif result.text.startswith("command: "):
        result.exit_code = common.exit_code_in(result.text, _EXIT_CODE)


def detect_meta(head: Head) -> bool:
    return _is_in_session(head.path, "meta.json") and head.has("session_id", "start_time")


def meta_excerpt(meta: Fields) -> list[Fields]:
    """Leave out the tool's whole settings, which have the keys of MCP servers, but for the model in use."""
    config = as_dict(meta.get("config"))
    active = config.get("active_model")
    models = config.get("models")
    listed = map(as_dict, models.values() if isinstance(models, dict) else as_list(models))
    chosen = [model for model in listed if model.get("alias") == active]
    kept = {name: meta.get(name) for name in _META_FIELDS}
    kept["environment"] = {"working_directory": as_dict(meta.get("environment")).get("working_directory")}
    kept["config"] = {
        "active_model": active,
        "models": [{name: model.get(name) for name in ("alias", "name", "provider")} for model in chosen],
    }
    return [kept]


def parse_meta(record: Record, _: NoState) -> Iterator[r.Item]:
    meta = msgspec.json.decode(record.data)
    facts = _session(record.path.parent)
    facts.title = as_name(meta.get("title"))
    facts.cwd = as_name(as_dict(meta.get("environment")).get("working_directory"))
    facts.branch = as_name(meta.get("git_branch"))
    continues = None if facts.parent else as_text(meta.get("parent_session_id"))[:_SHORT_ID]
    facts.parent = facts.parent or continues or None
    yield facts
    stats = as_dict(meta.get("stats"))
    config = as_dict(meta.get("config"))
    model = as_dict(next(iter(as_list(config.get("models"))), None))
    at = from_iso(meta["start_time"])
    yield from turns.usage(
        r.Link(facts.session, facts.session, at=at),
        input=stats.get("session_prompt_tokens"),
        output=stats.get("session_completion_tokens"),
        cache_read=stats.get("session_cached_tokens"),
        input_includes_cache=True,
        anchor=None,
        model=as_name(model.get("name") or config.get("active_model")),
        provider=as_name(model.get("provider")),
    )
    # After a compaction or a rewind the totals run on. Only a fork starts them afresh, and so has more
    # messages than its counts explain.
    counted = sum(as_count(stats.get(name)) for name in _OWN_MESSAGE_COUNTS)
    if continues and counted >= as_count(meta.get("total_messages")):
        yield turns.counted_elsewhere(facts.session, continues, at)


SOURCES = (
    Source(
        "mistral-vibe",
        "mistral-vibe",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.mistral_vibe,
        claims=claims,
    ),
    Source("mistral-vibe-meta", "mistral-vibe", VERSION, detect_meta, parse_meta, side_file=True, excerpt=meta_excerpt),
)
