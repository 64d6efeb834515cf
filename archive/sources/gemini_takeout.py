"""The Gemini app's activity in Google Takeout: a prompt and its answer in each entry, newest first."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..texts import strings_in
from ..times import from_datetime, from_iso
from . import common
from .common import as_dict, as_list, as_text, fingerprint, prose
from .contract import Head, NoState, Record, Source

VERSION = 1

_ENTRY = rb'<div class="outer-cell'
_NOT_PROMPTS = ("Created", "Used", "Gave", "Selected", "Cleared")
_TITLE_LENGTH = 120
# In English, French, German, Dutch, Spanish, Portuguese and Italian.
_MONTHS = (
    "jan|ene|gen feb|f[eé]v m[aä]r|mrt a[pbv]r ma[yig]|mei"
    " jun|juin|giu jul|juil|lug aug|ago|aoû se[pt] o[cktu]t nov d[eé][cz]|dic"
)
# Hours east of UTC. Takeout writes other zones as GMT+8; IST and the like name more than one.
_ZONES = {
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "MEZ": 1,
    "MESZ": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SGT": 8,
    "HKT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "BRT": -3,
    "ADT": -3,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "AKDT": -8,
    "AKST": -9,
    "HST": -10,
}
_TIME = (
    r"(.{0,40}?\d{4}.{0,20}?)(?<!\d)(\d\d?):(\d\d):(\d\d)\s*(?:([AaPp])\.?\s?[Mm]\b\.?)?"
    r"\s*([^\W\d]{0,6})(?:([+−-]\d\d?)(?::(\d\d))?)?"
)
_HALVES = {"오전": "a", "上午": "a", "凌晨": "a", "오후": "p", "下午": "p", "晚上": "p"}  # These come before the time.
_MARKUP = (
    (r"</p>\s*(?=<[ou]l\b)", "\n"),
    (r"(?<!\s)\s*<li\b[^<>]*>\s*(?:<p>)?", "\n- "),
    (r"<pre\b[^<>]*>(?:<code[^<>]*>)?", "\n\n```\n"),
    (r"\n?(?:</code>)?</pre>", "\n```\n\n"),
    (r"</?code\b[^<>]*>", "`"),
    (r'<a href="(http[^"<>]*)"[^<>]*>(?!http)([^<>]*)</a>', r"[\2](\1)"),
    (r"</t[dh]>\s*(?=<t[dh])", " | "),
    (r"(?:<br\s*/?>|</tr>)\n?", "\n"),
    (r"</(?:p|h\d|[ou]l|table|blockquote)>\s*", "\n\n"),
    (r"<[^<>]*>", ""),
)


class State(Struct):
    newer: dict[str, str] = field(default_factory=dict)  # For each chat, the entry that the file gave last.


def _text(markup: str) -> str:
    from html import unescape

    for pattern, replacement in _MARKUP if "<" in markup else ():
        markup = re.sub(pattern, replacement, markup)
    return unescape(markup).strip()


def _moment(written: str) -> int | None:
    """None for a month's name in another language, a zone that is ambiguous, or an order of day and month that is."""
    if not (found := re.fullmatch(_TIME, written)) or found[6] not in _ZONES:
        return None
    date, hour, minute, second, half, zone, hours, minutes = found.groups()
    half = half or next((letter for word, letter in _HALVES.items() if word in date), None)
    numbers = [int(number) for number in re.findall(r"\d+", date)]
    months = [n for n, name in enumerate(_MONTHS.split(), 1) if re.search(name, date.lower())]
    try:
        if months:
            (day, year), month = sorted(numbers), months[0]
        elif numbers[0] > 31 or "." in date:
            year, month, day = numbers if numbers[0] > 31 else numbers[::-1]
        else:
            return None
        clock = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
        local = from_datetime(datetime(year, month, day, clock, int(minute), int(second)))
    except ValueError:
        return None
    east = (abs(int(hours[1:])) + int(minutes or 0) / 60) * (1 if hours[0] == "+" else -1) if hours else _ZONES[zone]
    return local - round(east * 3600) * 1_000_000


def detect_html(head: Head) -> bool:
    """Every product's activity has this layout, and the others are none of our business."""
    return head.opens(b"<") and bool(re.search(rb'<div class="header-cell[^<>]*>\s*<p[^<>]*>[^<>]*Gemini', head.data))


def parse_html(record: Record, state: State) -> Iterator[r.Item]:
    entry = re.sub(r"\r\n?", "\n", record.data.decode())
    header, *cells = re.split(r'<div class="content-cell[^<>]*>', entry)
    if len(cells) < 2 or "</div>" not in cells[-1]:
        yield r.Problem("truncated", "The entry is cut short.")
    elif "Gemini" in header:
        block = re.search(r"<(?:p|h\d|[ou]l|pre|table)\b", cells[0])
        lines = cells[0][: block.start() if block else None].split("<br>")
        when = max(n for n, line in enumerate(lines) if len(line) < 80 and re.fullmatch(_TIME, _text(line)))
        answer = cells[0][len("<br>".join(lines[: when + 1])) :]
        said = [line for line in lines[:when] if not re.match(r'Attached \d+ files?\.$|-[^<>]{0,9}<a href="', line)]
        files = re.findall(r'<(?:img src|a href)="(?!http|image_agent_tag)([^"<>]+)"', entry)
        written = _text(lines[when])
        yield from _entry(_text("<br>".join(said)), answer, _moment(written), written, cells[-1], files, state)


def detect_json(head: Head) -> bool:
    return any("Gemini" in str(entry.get("header")) and entry.keys() >= {"title", "time"} for entry in head.records)


def parse_json(record: Record, state: State) -> Iterator[r.Item]:
    entry = msgspec.json.decode(record.data)
    if "Gemini" in entry["header"]:
        answer = "".join(as_text(as_dict(item).get("html")) for item in as_list(entry.get("safeHtmlItem")))
        links = " ".join(strings_in([entry.get("details"), entry.get("titleUrl")]))
        files = strings_in([entry.get("attachedFiles"), entry.get("imageFile")])
        title = entry["title"]
        if title.startswith("Created"):
            title = "\n".join([title, *strings_in([as_dict(s).get("name") for s in as_list(entry.get("subtitles"))])])
        yield from _entry(title, answer, from_iso(entry["time"]), entry["time"], links, files, state)


def _entry(
    title: str, answer: str, at: int | None, written: Any, links: str, files: list[str], state: State
) -> Iterator[r.Item]:
    from urllib.parse import unquote

    verb = re.match(r"Prompted(?:\s|$)|[^\xa0\n]{1,30}\xa0", title)
    prompt = title[verb.end() :].strip() if verb else title
    at = at and at - at % 1_000_000  # The HTML export has whole seconds, and both must give the same message.
    key = fingerprint(at or written, *prompt.split())
    chats = dict.fromkeys(re.findall(r"gemini\.google\.com/(?:u/\d+/)?(?:app|gem/[\w-]+)/([0-9a-f]+)", links))
    reply = prose(_text(answer))
    if title.startswith(_NOT_PROMPTS) and not reply:
        heading, _, document = title.replace("\xa0", " ").partition("\n")
        if heading.startswith("Created") and document.strip():  # A Canvas, which names no chat.
            key = fingerprint(at or written, heading)
            yield r.Message(key, key, "model", "assistant", prose(document.strip()), at)
            yield r.Session(key, heading)
        else:
            yield r.Event(next(iter(chats), key), "activity", at, title)
        return
    attached = [r.Attachment(name, asset=name) for name in dict.fromkeys(map(unquote, files))]
    for session in chats or [key]:  # An entry that several branches share names them all.
        # An entry's parent is further down the file, so it names a link that the older entry will supply.
        yield r.Message(
            session, key, "user", "human", [*prose(prompt), *attached], at, None, f"before/{key}", False, 0, 1
        )
        if reply:
            yield r.Message(session, f"{key}/answer", "model", "assistant", reply, at, None, key, False, 0, 2)
        if (newer := state.newer.pop(session, key)) != key:
            yield r.Link(session, f"before/{newer}", f"{key}/answer" if reply else key, at)
        state.newer[session] = key
        common.trim(state.newer)
        yield r.Session(session, prompt[:_TITLE_LENGTH], revision=at and -at)


def detect_asset(head: Head) -> bool:
    in_takeout = head.path.parts[-4:-3] == ("Takeout",) and "Gemini" in head.path.parent.name
    return in_takeout and head.path.suffix not in (".html", ".json")


def parse_asset(record: Record, _: NoState) -> Iterator[r.Item]:
    yield r.Asset(record.path.name)


HTML = Source("gemini-takeout-html", "gemini-app", VERSION, detect_html, parse_html, State, "marked", starts=_ENTRY)
JSON = Source("gemini-takeout-json", "gemini-app", VERSION, detect_json, parse_json, State)
ASSETS = Source(
    "gemini-takeout-asset", "gemini-app", VERSION, detect_asset, parse_asset, layout="opaque", side_file=True
)
