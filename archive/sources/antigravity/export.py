"""Antigravity's exports: Markdown, and the same inside JSON."""

import re
from collections.abc import Iterator

import msgspec

from ....schemas import records as r
from ...times import from_iso
from ..common import as_name, as_text, fingerprint, prose
from ..contract import Head, NoState, Record, Source
from .parser import key_by_words

VERSION = 1

_SECTION = r"(?m)^### (User Input|Planner Response)[ \t]*$"
_ACTIVITY = (
    r"(?m)^\*((?:Viewed|Listed|Edited|Searched|Grep searched|Checked|Read|Running|Updated todo) .*(?=\*[ \t]*$)"
    r"|User (?:accepted|rejected) the command `(?:[^\n]|\n(?![*#])){0,20000}?`)\*[ \t]*$"
)


def _export(session: str | None, markdown: str, title: str | None, revision: int | None) -> Iterator[r.Item]:
    preamble, *sections = re.split(_SECTION, re.sub(r"\r\n?", "\n", markdown))  # Headings and bodies alternate.
    if not session:  # A Markdown file has no id, so it is known by its first exchange.
        session = fingerprint(*(section.strip() for section in sections[:4]))
    seen: dict[str, int] = {}
    activity = re.findall(_ACTIVITY, preamble)
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        role = "user" if heading == "User Input" else "assistant"
        author: r.Author = "human" if role == "user" else "assistant"
        blocks = prose(re.sub(_ACTIVITY + r"\n*", "", body).strip())
        if blocks:
            yield r.Message(session, key_by_words(session, seen, role, blocks), role, author, blocks)
        activity += re.findall(_ACTIVITY, body)
        if activity:
            blocks = prose("\n".join(activity))
            yield r.Message(session, key_by_words(session, seen, "tool", blocks), "tool", "tool", blocks, glued=True)
            activity = []
    yield r.Session(session, title, revision=revision, exists=True)


def detect_markdown(head: Head) -> bool:
    if not head.opens(b"# Chat Conversation"):
        return False
    # The export of a long chat may start part way through, with an answer.
    return bool(re.search(rb"[\r\n]### (User Input|Planner Response)", head.data))


def parse_markdown(record: Record, _: NoState) -> Iterator[r.Item]:
    return _export(None, record.data.decode(), record.path.stem, None)


def detect_json(head: Head) -> bool:
    return head.has("cascadeId", "markdown")


def parse_json(record: Record, _: NoState) -> Iterator[r.Item]:
    chat = msgspec.json.decode(record.data)
    changed_at = from_iso(chat.get("lastModifiedTime"))
    yield from _export(as_text(chat["cascadeId"]), chat["markdown"], as_name(chat.get("title")), changed_at)


SOURCES = (
    Source("antigravity-markdown", "antigravity", VERSION, detect_markdown, parse_markdown, layout="text"),
    Source("antigravity-json", "antigravity", VERSION, detect_json, parse_json),
)
