"""Claude.ai account exports and web API responses, and Claude Design chats: each record is a chat."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from ...texts import strings_in
from ...times import from_iso
from .. import citation_markers, common, trees
from ..common import as_dict, as_list, as_name, as_text
from ..contract import Head, NoState, Record, Source

VERSION = 2

Fields = dict[str, Any]
Place = tuple[str, str | None, int]  # A message's id, the key of its parent, and its depth.

_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_AUTHORS: dict[str, r.Author] = {"assistant": "assistant", "human": "human", "user": "human"}
_INLINE = re.compile(r"<(?P<tag>antThinking|antArtifact)\b(?P<attributes>[^>]*)>(?P<body>.*?)(?:</\1>|\Z)", re.S)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


def detect(head: Head) -> bool:
    return any(isinstance(record.get("chat_messages"), list) or _is_design(record) for record in head.records)


def _is_design(chat: Fields) -> bool:
    if "project" not in chat or "uuid" not in chat:
        return False
    return any(isinstance(as_dict(message).get("content"), dict) for message in as_list(chat.get("messages")))


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    return parse_chat(record.data)


class _Heading(msgspec.Struct):
    uuid: str | None = None


def session_of(data: bytes) -> str | None:
    return msgspec.json.decode(data, type=_Heading).uuid


def parse_chat(data: bytes) -> Iterator[r.Item]:
    chat = msgspec.json.decode(data)
    session = chat["uuid"]
    revision = from_iso(chat.get("updated_at")) or 0
    listed = (chat["chat_messages"] if "chat_messages" in chat else chat["messages"]) or []
    if any(not isinstance(message, dict) for message in listed):
        yield r.Problem("bad_record", "A message is not an object.")
    messages = {
        message.get("uuid") or common.fingerprint(message.get("created_at"), number): message
        for number, message in enumerate(listed)
        if isinstance(message, dict)
    }
    times = {name: from_iso(message.get("created_at")) for name, message in messages.items()}
    leaf = chat.get("current_leaf_message_uuid")
    places: list[Place]
    if any(message.get("parent_message_uuid") for message in messages.values()):
        parents = _parents(messages)
        if leaf not in messages:
            leaf = trees.newest_leaf(parents, times)
            if len(set(parents.values())) < len(parents):
                yield r.Event(session, "main_path_guessed", detail="The export names no leaf; the newest is taken.")
        places = list(_in_tree(session, parents, times, leaf))
    else:
        names = _by_time(messages, times)
        places = [(name, None, 0) for name in names]
        leaf = names[-1] if names else None
    for name, parent, depth in places:
        key = r.scoped(session, name)
        role = _role(messages[name])
        blocks = _blocks(messages[name], key, from_model=role == "assistant")
        author = _AUTHORS.get(role, "injected")
        if author == "human" and blocks and not common.has_own_words(blocks):
            author = "injected"
            blocks = common.as_injected(blocks)
        model = chat.get("model") if author == "assistant" else None
        yield r.Message(session, key, role, author, blocks, times[name], model, parent, revision=revision, depth=depth)
    yield r.Session(
        session,
        chat.get("name") or chat.get("title"),
        leaf=leaf and r.scoped(session, leaf),
        started_at=from_iso(chat.get("created_at")),
        revision=revision,
        exists=True,
    )


def _role(message: Fields) -> str:
    return message.get("sender") or message.get("role") or ""


def _parents(messages: dict[str, Fields]) -> dict[str, str | None]:
    parents = {name: message.get("parent_message_uuid") for name, message in messages.items()}
    unlinked = [name for name, parent in parents.items() if not parent]
    replies_are_linked = all(messages[name].get("sender") == "human" for name in unlinked)
    if replies_are_linked and _NO_PARENT not in parents.values():  # Then a null marks a first message.
        parents |= dict.fromkeys(unlinked, _NO_PARENT)
    return parents


def _in_tree(
    session: str, parents: dict[str, str | None], times: dict[str, int | None], leaf: str | None
) -> Iterator[Place]:
    for name, above, depth in trees.in_reading_order(parents, times, leaf):
        if above:
            yield name, r.scoped(session, above), depth
        else:
            yield name, r.ROOT if parents[name] == _NO_PARENT else None, depth


def _by_time(messages: dict[str, Fields], times: dict[str, int | None]) -> list[str]:
    """Sort the messages of an old export. Where they share a time, prompts and replies alternate."""
    if None in times.values():
        return list(messages)
    counts: Counter[tuple[int | None, bool]] = Counter()
    ranks = {}
    for name, message in messages.items():
        at = times[name]
        is_reply = _role(message) == "assistant"
        counts[at, is_reply] += 1
        ranks[name] = (at or 0, counts[at, is_reply], is_reply)
    return sorted(messages, key=lambda name: ranks[name])


def _blocks(message: Fields, key: str, from_model: bool) -> list[r.Block]:
    content = message.get("content")
    files = [*as_list(message.get("attachments")), *as_list(message.get("files"))]
    if isinstance(content, dict):  # Claude Design
        files += as_list(content.get("attachments"))
        content = content.get("contentBlocks") or [{"type": "text", "text": content.get("content")}]
    blocks: list[r.Block] = []
    unanswered: list[r.ToolCall] = []
    markers: list[citation_markers.Marker] = []
    for part in map(as_dict, as_list(content)):
        first = len(blocks)
        blocks += _part(part, f"{key}/{first}", unanswered, from_model)
        if part.get("citations") and blocks[first : first + 1] == [r.Text(as_text(part.get("text")))]:
            markers += _markers(part, first)
    if not blocks:  # `text` is a lossy rendering of the blocks, so it is read only when there are none.
        blocks += _prose(as_text(message.get("text")), key, from_model)
    return [*blocks, *_attachments(files), *citation_markers.as_blocks(markers)]


def _markers(part: Fields, block: int) -> Iterator[citation_markers.Marker]:
    """Place each of a text's citations at the end of the passage that it supports."""
    for citation in map(as_dict, as_list(part["citations"])):
        url = as_name(as_dict(citation.get("details")).get("url"))
        end = citation.get("end_index")
        if url and isinstance(end, int):
            yield citation_markers.Marker(block, end, url)


def _attachments(files: list[Any]) -> list[r.Attachment]:
    """Make an attachment of each file. One that is listed again without its text is left out."""
    attached: list[r.Attachment] = []
    for file in map(as_dict, files):
        name = file.get("file_name") or file.get("name")
        text = file.get("extracted_content") or file.get("content")
        if text or all(known.name != name for known in attached):
            attached.append(r.Attachment(as_name(name), as_name(file.get("file_type")), as_text(text) or None))
    return attached


def _part(part: Fields, place: str, unanswered: list[r.ToolCall], from_model: bool) -> Iterator[r.Block]:
    """Yield the blocks of one part of a message. `place` is the key for a call that has no id."""
    kind = part.get("type")
    if kind in ("text", "voice_note"):
        yield from _prose(as_text(part.get("text")), place, from_model)
        details = (as_dict(as_dict(citation).get("details")) for citation in as_list(part.get("citations")))
        urls = dict.fromkeys(detail["url"] for detail in details if detail.get("url"))
        if urls:
            yield r.Context("\n".join(urls), "citations")
    elif kind == "thinking":
        yield r.Thinking(as_text(part.get("thinking") or part.get("text")))
    elif kind in ("tool_use", "tool_call"):
        yield from _call(as_dict(part.get("toolCall")) or part, place, unanswered)
    elif kind == "tool_result":
        yield _result(part, place, unanswered)
    elif kind != "token_budget":
        texts = strings_in(part.get("prompt") or part.get("text"))
        if texts:
            yield r.Context("\n".join(texts), as_name(kind))


def _call_key(place: str, call_id: str) -> str:
    session, _, _ = place.partition(r.SCOPE_SEPARATOR)
    return r.scoped(session, call_id)


def _call(fields: Fields, place: str, unanswered: list[r.ToolCall]) -> Iterator[r.Block]:
    key = _call_key(place, fields["id"]) if fields.get("id") else place
    name = as_text(fields.get("name"))
    arguments = fields.get("input")
    command = common.command_in(arguments) if "bash" in name else None
    call = r.ToolCall(key, name, arguments, command, common.path_in(arguments))
    yield call
    if "output" in fields:  # Claude Design keeps the result with the call.
        yield r.ToolResult(key, as_text(fields["output"]))
    else:
        unanswered.append(call)


def _result(part: Fields, place: str, unanswered: list[r.ToolCall]) -> r.ToolResult:
    if part.get("tool_use_id"):
        key = _call_key(place, part["tool_use_id"])
    else:
        key = next((call.key for call in unanswered if part.get("name") in (None, call.name)), place)
    unanswered[:] = [call for call in unanswered if call.key != key]
    content = part.get("content")
    if isinstance(content, list):
        content = "\n".join(text for item in content for text in _texts_of(item))
    is_error = None if part.get("is_error") is None else bool(part["is_error"])
    return r.ToolResult(key, as_text(content), is_error)


def _texts_of(item: Any) -> list[str]:
    if isinstance(item, dict):
        return strings_in([item.get("title"), item.get("url"), item.get("text")])
    return strings_in(item)


def _prose(text: str, place: str, from_model: bool) -> Iterator[r.Block]:
    """Yield a text as blocks. In 2024, artifacts and the thoughts before them were inline; they become calls."""
    end = 0
    for found in _INLINE.finditer(text) if from_model else ():
        before = text[end : found.start()].strip()
        if before:
            yield r.Text(before)
        body = found["body"].strip()
        if found["tag"] == "antThinking":
            yield r.Thinking(body)
        else:
            attributes = dict(_ATTRIBUTE.findall(found["attributes"]))
            yield r.ToolCall(f"{place}/{found.start()}", "artifacts", {**attributes, "content": body})
        end = found.end()
    rest = text[end:].strip() if end else text
    if rest:
        yield r.Text(rest)


SOURCE = Source("claude-ai", "claude-ai", VERSION, detect, parse, session_of=session_of)
