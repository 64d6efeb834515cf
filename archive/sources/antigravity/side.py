"""What Antigravity keeps beside its logs: typed prompts, titles, workspaces, and its agent's plans."""

import re
from collections.abc import Iterator

import msgspec

from ....schemas import records as r
from .. import common
from ..common import as_name, as_text
from ..contract import Head, NoState, Record, Source
from ..places.agents import ANTIGRAVITY_APPS
from .parser import MINUTE, opening_key

VERSION = 2

_TITLE = re.compile(rb'(?:^|\s)title: *"((?:[^"\\]|\\.)*)"')
_CLOCK_SLACK = 5_000_000  # Microseconds. The log rounds its times down.


def detect_history(head: Head) -> bool:
    if not head.has("display", "timestamp", "workspace"):
        return False
    return head.path.parent.name in ANTIGRAVITY_APPS or head.has("display", "conversationId")


def parse_history(record: Record, _: NoState) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    text = as_text(line["display"])
    workspace = as_name(line.get("workspace"))
    conversation = as_name(line.get("conversationId"))
    at = common.from_millis(line.get("timestamp"))
    if conversation:
        yield r.Session(conversation, cwd=workspace, revision=at)
        if text.strip() and not text.startswith("/"):
            key = r.scoped(conversation, common.fingerprint(at, text))
            yield r.Fact("typed_prompt", key, {"text": text, "cwd": workspace}, conversation, at)
    elif at:  # A first prompt is written before its conversation has an id, and is logged within a minute.
        key = r.scoped("history", common.fingerprint(at, text))
        yield r.Replay(key)  # So the whole line goes with it.
        yield common.unplaced_prompt("antigravity", key, text, workspace, at)
        for logged_at in (at - _CLOCK_SLACK, at - _CLOCK_SLACK + MINUTE):
            yield r.Session(opening_key(common.prose(text), logged_at), cwd=workspace)


def detect_workspaces(head: Head) -> bool:
    return head.path.match("antigravity*/cache/last_conversations.json")


def parse_workspaces(record: Record, _: NoState) -> Iterator[r.Item]:
    for workspace, conversation in msgspec.json.decode(record.data, type=dict[str, str]).items():
        yield r.Session(conversation, cwd=workspace, weight=-1)


def detect_title(head: Head) -> bool:
    return head.path.match("antigravity*/annotations/*.pbtxt") and bool(_TITLE.search(head.data))


def parse_title(record: Record, _: NoState) -> Iterator[r.Item]:
    found = _TITLE.search(record.data)
    if found:  # Protobuf's text format escapes bytes, as C does.
        title = found[1].decode("unicode_escape").encode("latin-1", "replace").decode("utf-8", "replace")
        yield r.Session(record.path.stem, title, weight=1)


def detect_document(head: Head) -> bool:
    folder = head.path.parent
    in_brain = folder.parent.name == "brain" and folder.parent.parent.name in ANTIGRAVITY_APPS
    return in_brain and head.path.suffix == ".md" and bool(common.UUID.fullmatch(folder.name))


def parse_document(record: Record, _: NoState) -> list[r.Item]:
    path = record.path
    return common.markdown_document("plan", path.name, path.stem, record.data, owner=path.parent.name)


SOURCES = (
    Source("antigravity-history", "antigravity", VERSION, detect_history, parse_history, side_file=True),
    Source("antigravity-workspaces", "antigravity", VERSION, detect_workspaces, parse_workspaces, side_file=True),
    Source("antigravity-title", "antigravity", VERSION, detect_title, parse_title, layout="text", side_file=True),
    Source("antigravity-document", "antigravity", VERSION, detect_document, parse_document, layout="text"),
)
