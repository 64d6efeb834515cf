"""Copilot Chat in VS Code. A chat is one document, or a log of changes to that document."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_64_digest

from ....schemas import records as r
from ..common import as_dict, as_list, as_name, as_text, fingerprint, from_millis
from ..contract import Head, NoState, Record, Source
from ..places import editors
from . import vscode_requests
from .chain import Chain
from .uris import path_of

VERSION = 2

# The kinds of change in a log.
_WHOLE = 0
_SET = 1
_APPEND = 2
_DELETE = 3
_MOST_CHANGES = 1024  # The editor writes a log afresh before it has so many, so a whole chat is newer than they are.
_LATEST_REQUESTS = 2
_PASSED_OVER = {"state": "A change to what is no part of the conversation, such as the input box or a vote."}

Chat = dict[str, Any]


class _Open(Struct):
    """A request that the log may still change."""

    request: dict[str, Any]
    changes: int = 0
    digests: dict[str, bytes] = field(default_factory=dict)  # Of each message as it was last yielded, by its key.

    def is_new(self, item: r.Item) -> bool:
        """Note the item, and return False for a message that has not changed."""
        if not isinstance(item, r.Message):
            return True
        digest = xxh3_64_digest(msgspec.json.encode(replace(item, revision=None)))
        is_changed = self.digests.get(item.key) != digest
        self.digests[item.key] = digest
        return is_changed


class LogState(Struct):
    session: str = ""
    ends: list[Chain] = field(default_factory=list)  # Where each request ends.
    open: dict[int, _Open] = field(default_factory=dict)  # By number: the latest requests, and any that are not over.


def _is_chat(value: Any) -> bool:
    chat = as_dict(value)
    return isinstance(chat.get("requests"), list) and ("responderUsername" in chat or "initialLocation" in chat)


def detect(head: Head) -> bool:
    return any(map(_is_chat, head.records[:1]))


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    yield from _whole(record.path, msgspec.json.decode(record.data), LogState())


def detect_log(head: Head) -> bool:
    return any(change.get("kind") == _WHOLE and _is_chat(change.get("v")) for change in head.records[:1])


def parse_log(record: Record, state: LogState) -> Iterator[r.Item]:
    """Apply one change, and yield what it makes new. A request that the change takes out becomes a side branch."""
    change = msgspec.json.decode(record.data)
    kind = change["kind"]
    if kind == _WHOLE:
        yield from _whole(record.path, change["v"], state)
        return
    if not state.session:
        raise ValueError("A change with no chat before it.")
    yield r.Session(state.session)
    if kind not in (_SET, _APPEND, _DELETE):
        yield r.Event(state.session, f"kind {kind}", unknown=True)
        return
    match change["k"]:
        case ["customTitle"]:
            yield r.Session(state.session, as_name(change.get("v")))
        case ["requests"]:
            first = change.get("i", len(state.ends)) if kind == _APPEND else 0
            yield from _replace_requests(min(first, len(state.ends)), as_list(change.get("v")), 0, state)
        case ["requests", int(number)]:
            state.open[number] = _Open(as_dict(change.get("v")))
            yield from _read_from(number, state)
        case ["requests", int(number), name, *_] if number in state.open and name in vscode_requests.FIELDS:
            _apply(change, state.open[number].request)
            state.open[number].changes += 1
            yield from _read_from(number, state)
    yield r.PassedOver("state")


def _apply(change: dict[str, Any], request: dict[str, Any]) -> None:
    _, _, *steps, last = change["k"]
    holder: Any = request
    for step in steps:
        holder = holder[step]
    if change["kind"] == _APPEND:
        values = as_list(holder.get(last) if isinstance(holder, dict) else holder[last])
        values[change.get("i", len(values)) :] = as_list(change.get("v"))
        holder[last] = values
    else:
        holder[last] = change.get("v")


def _whole(path: PurePosixPath, chat: Chat, state: LogState) -> Iterator[r.Item]:
    requests = chat["requests"]
    # An exported chat has no id, and is known by its first request.
    first = as_dict(next(iter(requests), None))
    state.session = as_name(chat.get("sessionId")) or fingerprint(first.get("requestId") or path.stem)
    yield from _replace_requests(0, requests, _MOST_CHANGES, state)
    title = as_name(chat.get("customTitle") or chat.get("computedTitle"))
    facts = r.Session(state.session, title, started_at=from_millis(chat.get("creationDate")))
    if path.parent.name == "chatSessions":
        facts.cwd_of = _workspace_key(path.parent.parent)
    yield facts


def _replace_requests(first: int, requests: list[Any], changes: int, state: LogState) -> Iterator[r.Item]:
    """Put these requests in the place of those from the number `first` on."""
    del state.ends[first:]
    state.open = {number: known for number, known in state.open.items() if number < first}
    for number, request in enumerate(filter(None, requests), first):
        state.open[number] = _Open(request, changes)
    yield from _read_from(first, state)
    for number, known in list(state.open.items())[:-_LATEST_REQUESTS]:
        if vscode_requests.is_over(known.request):
            del state.open[number]


def _read_from(first: int, state: LogState) -> Iterator[r.Item]:
    """Yield the new rows of the open requests from this number on, since each follows the end of the one before."""
    session = state.session
    for number, known in sorted(state.open.items()):
        if number < first:
            continue
        before = state.ends[number - 1] if number else Chain()
        chain = Chain(before.last, before.depth)
        for item in vscode_requests.items(session, known.request, chain, known.changes):
            if known.is_new(item):
                yield item
        state.ends[number : number + 1] = [chain]
        version = as_name(as_dict(known.request.get("agent")).get("extensionVersion"))
        yield r.Session(session, tool_version=version)
        yield r.Session(session, cwd=vscode_requests.folder_of(known.request), revision=-number)  # The first wins.
    yield (state.ends[-1] if state.ends else Chain()).end(session)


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
    Source(
        f"{_ORIGIN}-log",
        _ORIGIN,
        VERSION,
        detect_log,
        parse_log,
        LogState,
        passed_over=_PASSED_OVER,
        revisions_replace=True,
    ),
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
