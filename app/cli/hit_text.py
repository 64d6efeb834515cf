"""Search hits as the command line prints them. It does without click: see plain_search.py."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from typing import Any

from ...archive.search.forgiving import HITS_PER_SESSION
from ...archive.search.ranker import Found
from ...archive.texts import inert
from .wording import dotted, harmless_json, one_line, pending_note, short_id, time_in

Hit = dict[str, Any]
Style = Callable[[str, str], str]
NOTHING_FOUND = "Nothing found."
_STYLES = {"session": "36", "title": "1", "detail": "2", "match": "33;1", "failed": "31", "succeeded": "32"}


def notes_on(found: Found) -> Iterator[str]:
    """Yield what the user should know of these hits."""
    if found.unindexed:
        yield pending_note("Indexing", found.unindexed)
    for typed, meant in found.corrections.items():
        yield f"Searched for {meant} as well as {typed}."
    if found.hits and all(hit["session_id"] in found.by_chance and not hit["note_id"] for hit in found.hits):
        yield "No session seems to be about this. These messages have the words, but far apart."


def as_json(hits: list[Hit]) -> str:
    """Hits are plain values but for their times, and loading msgspec would add a tenth to a search."""
    return harmless_json(json.dumps(hits, ensure_ascii=False, separators=(",", ":"), default=_time_as_json))


def _time_as_json(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def as_lines(hits: list[Hit], zone: tzinfo | None, *, in_full: bool, in_colour: bool) -> str:
    """Give each session once, with its hits. Unless `in_full`, those after its best few are only counted."""

    def style(text: str, kind: str) -> str:
        return f"\x1b[{_STYLES[kind]}m{text}\x1b[0m" if in_colour else text

    by_session: dict[str, list[Hit]] = {}
    for hit in hits:
        by_session.setdefault(hit["session_id"], []).append(hit)
    lines = []
    for session_id, group in by_session.items():
        lines.append(_heading(group[0], style))
        shown = group if in_full or len(by_session) == 1 else group[:HITS_PER_SESSION]
        for hit in shown:
            lines += [f"  {_about(hit, zone, style)}", f"    {_highlighted(hit, style)}"]
        if len(shown) < len(group):
            lines.append(style(f"  … and more: add --session {short_id(session_id)}", "detail"))
        lines.append("")
    return "\n".join(lines)


def _heading(hit: Hit, style: Style) -> str:
    session = style(short_id(hit["session_id"]), "session")
    title = style(one_line(hit["title"] or "(untitled)", 90), "title")
    place = style(one_line(dotted([hit["origin"], hit["project"]]), 60), "detail")
    return f"{session}  {title}  {place}"


def _about(hit: Hit, zone: tzinfo | None, style: Style) -> str:
    place = f"note {short_id(hit['note_id'])}" if hit["note_id"] else f"message {short_id(hit['message_id'])}"
    about = style(dotted([time_in(zone, hit["occurred_at"]), hit["author"], place]), "detail")
    if hit["outcome"]:
        about += " " + style(hit["outcome"], hit["outcome"])
    return about


def _highlighted(hit: Hit, style: Style) -> str:
    text = hit["snippet"]
    parts = []
    position = 0
    for start, end in hit["highlights"]:
        parts.append(inert(text[position:start]))
        parts.append(style(inert(text[max(start, position) : end]), "match"))
        position = end
    parts.append(inert(text[position:]))
    return "".join(parts)
