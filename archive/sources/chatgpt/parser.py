"""ChatGPT account exports and web API responses: each record is a chat, with its messages in a tree."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ....schemas import records as r
from ...times import from_iso, from_seconds
from .. import trees
from ..common import as_dict, as_name, fingerprint
from ..contract import Head, NoState, Record, Source
from .content import blocks_of, joined, research_report, tool_input

VERSION = 3

_ASSET_NAME = re.compile(r"file[-_][A-Za-z0-9]+(?=[-.]|$)")
ASSET_KEYS = rb"file[-_][A-Za-z0-9]{8,}"
_CONTEXT_TYPES = ("user_editable_context", "model_editable_context")
_BRANCHED_FROM = "branching_from_conversation_id"
_CALL_OR_RESULT = (r.ToolCall, r.ToolResult)
_REASONING_TOOL = "a8km123"  # o1-preview filed its reasoning as this tool's output.


class Writer(Struct, gc=False):
    role: str = ""
    name: str | None = None


class ChatMessage(Struct, gc=False):
    author: Writer
    content: dict[str, Any] | None = None
    create_time: Any = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


class Node(Struct, gc=False):
    message: ChatMessage | None = None
    parent: str | None = None


class Heading(Struct, gc=False):
    id: str | None = None
    conversation_id: str | None = None
    title: str | None = None
    create_time: Any = None
    update_time: Any = None
    current_node: str | None = None


class Chat(Heading, kw_only=True):
    mapping: dict[str, Node]


class LooseChat(Heading, kw_only=True):
    mapping: dict[str, msgspec.Raw]


_decode = msgspec.json.Decoder(Chat).decode


def detect(head: Head) -> bool:
    return any(map(_is_chat, head.records))


def _is_chat(record: dict[str, Any]) -> bool:
    nodes = record.get("mapping")
    if not isinstance(nodes, dict):
        return False
    if any(name in record for name in ("title", "current_node", "create_time")):
        return True
    return any("author" in as_dict(as_dict(node).get("message")) for node in nodes.values())


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    return parse_chat(record.data)


def session_of(data: bytes) -> str | None:
    heading = msgspec.json.decode(data, type=Heading)
    return heading.conversation_id or heading.id


def message_key(session: str, node: str) -> str:
    """Make a message's key. A branch into a new chat copies UUIDs, but any other id is unique only in its chat."""
    is_uuid = len(node) == 36 and node[23] == "-"  # Far quicker than a regex.
    return node if is_uuid else r.scoped(session, node)


def _time(value: Any) -> int | None:
    return from_iso(value) if isinstance(value, str) else from_seconds(value)


def _read(data: bytes) -> tuple[Heading, dict[str, Node], list[r.Item]]:
    """Decode a chat. A node of the wrong shape becomes a problem, and the others are kept."""
    try:
        chat = _decode(data)
        return chat, chat.mapping, []
    except msgspec.ValidationError:
        loose = msgspec.json.decode(data, type=LooseChat)
    nodes = {}
    problems: list[r.Item] = []
    for key, raw in loose.mapping.items():
        try:
            nodes[key] = msgspec.json.decode(raw, type=Node)
        except msgspec.ValidationError as error:
            problems.append(r.Problem("bad_record", f"Message {key}: {error}"))
            parent = as_dict(msgspec.json.decode(raw)).get("parent")
            if isinstance(parent, str):
                nodes[key] = Node(None, parent)
    return loose, nodes, problems


def parse_chat(data: bytes) -> Iterator[r.Item]:
    chat, nodes, problems = _read(data)
    yield from problems
    if problems and not nodes:
        return
    session = chat.conversation_id or chat.id or fingerprint(chat.create_time, chat.title)
    revision = _time(chat.update_time) or 0
    parents = {name: node.parent for name, node in nodes.items()}
    times = {name: _time(node.message.create_time) for name, node in nodes.items() if node.message}
    leaf = chat.current_node if chat.current_node in nodes else trees.newest_leaf(parents, times)
    keys: dict[str | None, str | None] = {}  # An empty node stands for the message above it.
    calls: dict[str | None, str | None] = {}  # The call that a tool message below this node answers.
    reports: set[str] = set()
    branched_from = None
    for name, above, depth in trees.in_reading_order(parents, times, leaf):
        node = nodes[name]
        parent = keys[above] if above else trees.without_parent(node.parent)
        keys[name] = parent
        if node.message is None:
            continue
        metadata = node.message.metadata or {}
        if metadata.get(_BRANCHED_FROM, session) != session:
            branched_from = as_name(metadata[_BRANCHED_FROM]) or branched_from
        try:
            message = _message(session, message_key(session, name), node.message, calls.get(above))
            report = _report(session, node.message, nodes)
        except (TypeError, AttributeError, KeyError):
            message = report = None
            yield r.Problem("bad_record", f"Message {name}: content of an unexpected shape.")
        if message is None:
            calls[name] = calls.get(above)
        else:
            message.at = times[name]
            message.parent = parent
            message.revision = revision
            message.depth = depth
            keys[name] = message.key
            first = message.blocks[0] if message.blocks else None
            if isinstance(first, _CALL_OR_RESULT):
                calls[name] = first.key
            yield message
        if report and report.key not in reports:
            reports.add(report.key)
            report.at = report.at or times[name]
            report.parent = keys[name]
            report.revision = revision
            report.depth = depth + 1
            yield report
    yield r.Session(
        session,
        chat.title,
        parent=branched_from,
        relation="fork" if branched_from else None,
        leaf=keys.get(leaf),
        started_at=_time(chat.create_time),
        revision=revision,
        exists=True,
    )


def _report(session: str, carrier: ChatMessage, nodes: dict[str, Node]) -> r.Message | None:
    """Make an answer of the Deep Research report that a message carries, unless the tree has it as well."""
    if carrier.author.role == "user":
        return None
    report = research_report(carrier.content or {}, carrier.metadata or {})
    if not report or as_name(report.get("id")) in nodes:
        return None
    metadata = as_dict(report.get("metadata"))
    blocks = blocks_of(as_dict(report.get("content")), metadata)
    if not blocks:
        return None
    key = message_key(session, as_name(report.get("id")) or fingerprint(joined(blocks)))
    at = _time(report.get("create_time"))
    model = as_name(metadata.get("model_slug"))
    # It is glued, because the chat goes on from its carrier and not from it.
    return r.Message(session, key, "assistant", "assistant", blocks, at, model, glued=True)


def _message(session: str, key: str, message: ChatMessage, call: str | None) -> r.Message | None:
    role = message.author.role
    content = message.content or {}
    metadata = message.metadata or {}
    blocks = blocks_of(content, metadata)
    model = metadata.get("model_slug")
    if role == "tool" and message.author.name == _REASONING_TOOL:
        return r.Message(session, key, role, "assistant", [r.Thinking(joined(blocks))], model=model)
    if role == "tool":
        result = r.ToolResult(call or key, joined(blocks), _failed(content, metadata))
        return r.Message(session, key, role, "tool", [result, *_not_text(blocks)], glued=True)
    if role == "assistant" and message.recipient not in (None, "all"):
        call_block = r.ToolCall(key, message.recipient or "", tool_input(blocks))
        return r.Message(session, key, role, "assistant", [call_block, *_not_text(blocks)], model=model)
    is_context = (
        role not in ("user", "assistant")
        or content.get("content_type") in _CONTEXT_TYPES
        or metadata.get("is_user_system_message")
        or metadata.get("is_visually_hidden_from_conversation")
    )
    if is_context:
        return r.Message(session, key, role, "injected", blocks, glued=True) if blocks else None
    if role == "user":
        return r.Message(session, key, role, "human", blocks)
    return r.Message(session, key, role, "assistant", blocks, model=model)


def _not_text(blocks: list[r.Block]) -> list[r.Block]:
    return [block for block in blocks if not isinstance(block, r.Text)]


def _failed(content: dict[str, Any], metadata: dict[str, Any]) -> bool | None:
    if content.get("content_type") == "system_error" or as_dict(metadata.get("canvas")).get("is_failure"):
        return True
    status = as_dict(metadata.get("aggregate_result")).get("status")
    if status == "success":
        return False
    return True if str(status).startswith("failed") else None


def detect_asset(head: Head) -> bool:
    return bool(_ASSET_NAME.match(head.path.name)) and head.path.suffix != ".jsonl" and len(head.path.stem) > 10


def parse_asset(record: Record, _: NoState) -> Iterator[r.Item]:
    name = _ASSET_NAME.match(record.path.name)
    if name:
        yield r.Asset(name[0])


SOURCE = Source("chatgpt", "chatgpt", VERSION, detect, parse, asset_keys=ASSET_KEYS, session_of=session_of)
ASSETS = Source(
    "chatgpt-asset",
    "chatgpt",
    VERSION,
    detect_asset,
    parse_asset,
    layout="opaque",
    side_file=True,
    beside=r"conversations(-\d+)?\.json",
)
