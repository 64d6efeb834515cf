"""Copilot Chat in VS Code. A chat is one document, or a log of changes to that document."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from ... import jsontext
from ..common import as_dict, as_list, as_name, as_text, fingerprint, from_millis
from ..contract import Head, NoState, Record, Source
from ..places import editors
from . import vscode_requests
from .chain import Chain
from .uris import path_of

VERSION = 1

# The kinds of change in a log.
_WHOLE = 0
_SET = 1
_APPEND = 2
_DELETE = 3

Chat = dict[str, Any]


def _is_chat(value: Any) -> bool:
    chat = as_dict(value)
    return isinstance(chat.get("requests"), list) and ("responderUsername" in chat or "initialLocation" in chat)


def detect(head: Head) -> bool:
    return any(map(_is_chat, head.records[:1]))


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    yield from _items(record.path, [msgspec.json.decode(record.data)])


def detect_log(head: Head) -> bool:
    return any(change.get("kind") == _WHOLE and _is_chat(change.get("v")) for change in head.records[:1])


def parse_log(record: Record, _: NoState) -> Iterator[r.Item]:
    """Replay the log. It is one record, because any line may change any part of the chat."""
    chat: Chat = {}
    earlier: list[Chat] = []  # The chat as it was before each time that requests were taken out.
    lines = record.data.split(b"\n")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            change = _decoded(line)
            if change["kind"] not in (_WHOLE, _SET, _APPEND, _DELETE):
                yield r.Event(_session_of(record.path, chat), f"kind {change['kind']}", unknown=True)
                continue
            if chat and _drops_requests(change):
                earlier.append(chat | {"requests": list(chat["requests"])})
            chat = change["v"] if change["kind"] == _WHOLE else _changed(chat, change)
        except (ValueError, TypeError, LookupError, RecursionError):
            if number < len(lines):  # The last line may still be being written.
                yield r.Problem("bad_record", f"Line {number} is no change that fits the chat.")
    yield from _items(record.path, [*earlier, chat])


def _decoded(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except ValueError:  # The editor cuts long output anywhere, also inside a surrogate pair.
        return msgspec.json.decode(jsontext.mend(line))


def _drops_requests(change: dict[str, Any]) -> bool:
    is_plain_append = change["kind"] == _APPEND and "i" not in change
    path = change.get("k") or ["requests"]
    return path[0] == "requests" and len(path) <= 2 and not is_plain_append


def _changed(chat: Chat, change: dict[str, Any]) -> Chat:
    *steps, last = change["k"]
    holder: Any = chat
    for step in steps:
        holder = holder[step]
    if change["kind"] == _APPEND:
        values = as_list(holder.get(last) if isinstance(holder, dict) else holder[last])
        values[change.get("i", len(values)) :] = as_list(change.get("v"))
        holder[last] = values
    else:
        holder[last] = change.get("v")
    return chat


def _session_of(path: PurePosixPath, chat: Chat) -> str:
    """Return the chat's id. An exported chat has none, and is known by its first request."""
    first = as_dict(next(iter(as_list(chat.get("requests"))), None))
    return as_name(chat.get("sessionId")) or fingerprint(first.get("requestId") or path.stem)


def _items(path: PurePosixPath, states: list[Chat]) -> Iterator[r.Item]:
    """Yield the rows of a chat, given each state that it has had. What only earlier ones have is a side branch."""
    chat = states[-1]
    session = _session_of(path, chat)
    title = as_name(chat.get("customTitle") or chat.get("computedTitle"))
    facts = r.Session(session, title, started_at=from_millis(chat.get("creationDate")))
    if path.parent.name == "chatSessions":
        facts.cwd_of = _workspace_key(path.parent.parent)
    ends: dict[int, Chain] = {}  # Where each request that has been read ends, by its identity in memory.
    for state in states:
        chain = Chain()
        for request in filter(None, state["requests"]):
            if id(request) not in ends:
                chain = Chain(chain.last, chain.depth)
                yield from vscode_requests.items(session, request, chain)
                ends[id(request)] = chain
                facts.cwd = facts.cwd or vscode_requests.folder_of(request)
                facts.tool_version = as_name(as_dict(request.get("agent")).get("extensionVersion"))
            chain = ends[id(request)]
    yield facts
    yield chain.end(session)


def _workspace_key(folder: PurePosixPath) -> str:
    return r.scoped("workspace", folder.name)


def detect_workspace(head: Head) -> bool:
    path = head.path
    return path.match("workspaceStorage/*/workspace.json") and "Cursor" not in path.parts and head.has("folder")


def parse_workspace(record: Record, _: NoState) -> Iterator[r.Item]:
    workspace = msgspec.json.decode(record.data)
    yield r.Session(_workspace_key(record.path.parent), cwd=path_of(as_text(workspace["folder"])))


_ORIGIN = "vscode-copilot"
SOURCES = (
    Source(_ORIGIN, _ORIGIN, VERSION, detect, parse, folders=editors.vscode_copilot, revisions_replace=True),
    Source(f"{_ORIGIN}-log", _ORIGIN, VERSION, detect_log, parse_log, layout="text", revisions_replace=True),
    Source(
        f"{_ORIGIN}-workspace",
        _ORIGIN,
        VERSION,
        detect_workspace,
        parse_workspace,
        side_file=True,
        beside="chatSessions",
    ),
)
