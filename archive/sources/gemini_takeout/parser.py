"""The Gemini app's activity in Google Takeout: a prompt and its answer in each entry, newest first."""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...texts import strings_in
from ...times import from_iso
from .. import common
from ..common import as_dict, as_list, as_text, fingerprint, prose
from ..contract import Head, NoState, Record, Source
from .times import TIME, from_written

VERSION = 3

PASSED_OVER = {"other_product": "It is the activity of another Google product."}
_ENTRY = rb'<div class="outer-cell'
_PROMPT_VERBS = ("Prompted", "Asked", "Said")
_OTHER_VERBS_OF_VERSION_1 = ("Created", "Used", "Gave", "Selected", "Cleared")
_OTHER_VERBS = (*_OTHER_VERBS_OF_VERSION_1, "Answered")
_ENGLISH_SETTING = "Gemini Apps Activity"  # Each entry names the setting that had it saved.
_VERB = r"Prompted(?:\s|$)|[^\xa0\n]{1,30}\xa0"  # In any language, a no-break space follows it.
_TITLE_LENGTH = 120
_CHAT_LINK = r"gemini\.google\.com/(?:u/\d+/)?(?:app|gem/[\w-]+)/([0-9a-f]+)"
_FILE_LINK = r'<(?:a href|(?:img|video|source) (?:[^<>]*? )?src)="(?!http|image_agent_tag)([^"<>]+)"'
_GENERATED_VIDEO = r"video-[0-9a-f]{16}\.mp4"
# The lines that the HTML has between a prompt and its time.
_UPLOAD_NOTE = r'Attached \d+ files?\.$|-[^<>]{0,9}<a href="'
_OTHER_NOTE = r"\d+ generated (?:image|video)s?\.$|.* was used in this chat\.\s*(?:<a |Manage your Gems)"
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


class Entry(Struct, kw_only=True):
    """What the HTML and the JSON both say."""

    title: str  # A verb, and then the prompt.
    former_title: str  # The title as version 1 read it, from which its keys came.
    answer: str  # HTML.
    at: int | None
    written_time: Any
    links: str
    files: list[str]
    uploads: list[str]  # Those of the files that are listed as attached by the person.
    is_english: bool


def _text(markup: str) -> str:
    """Turn HTML into plain text, with lists, code and links as in Markdown."""
    if "<" in markup:
        for pattern, replacement in _MARKUP:
            markup = re.sub(pattern, replacement, markup)
    return unescape(markup).strip()


def detect_html(head: Head) -> bool:
    """Look for Gemini's name, because the activity of every Google product has this layout."""
    return head.opens(b"<") and bool(re.search(rb'<div class="header-cell[^<>]*>\s*<p[^<>]*>[^<>]*Gemini', head.data))


def parse_html(record: Record, state: State) -> Iterator[r.Item]:
    markup = re.sub(r"\r\n?", "\n", record.data.decode())
    header, *cells = re.split(r'<div class="content-cell[^<>]*>', markup)
    if len(cells) < 2 or "</div>" not in cells[-1]:
        yield r.Problem("truncated", "The entry is cut short.")
        return
    if "Gemini" not in header:
        yield r.PassedOver("other_product")
        return
    body, *_, caption = cells
    # The body has the prompt, notes and the time as lines, and then the answer.
    first_block = re.search(r"<(?:p|h\d|[ou]l|pre|table)\b", body)
    lines = (body[: first_block.start()] if first_block else body).split("<br>")
    time_line = max(number for number, line in enumerate(lines) if len(line) < 80 and re.fullmatch(TIME, _text(line)))
    above_time = lines[:time_line]
    without_uploads = [line for line in above_time if not re.match(_UPLOAD_NOTE, line)]
    said = [line for line in without_uploads if not re.match(_OTHER_NOTE, line)]
    written_time = _text(lines[time_line])
    entry = Entry(
        title=_text("<br>".join(said)),
        former_title=_text("<br>".join(without_uploads)),
        answer=body[len("<br>".join(lines[: time_line + 1])) :],
        at=from_written(written_time),
        written_time=written_time,
        links=caption,
        files=re.findall(_FILE_LINK, markup),
        uploads=re.findall(_FILE_LINK, "".join(above_time)),
        is_english=_ENGLISH_SETTING in caption,
    )
    yield from _rows(entry, state)


def detect_json(head: Head) -> bool:
    return any("Gemini" in str(entry.get("header")) and entry.keys() >= {"title", "time"} for entry in head.records)


def parse_json(record: Record, state: State) -> Iterator[r.Item]:
    fields = msgspec.json.decode(record.data)
    if "Gemini" not in fields["header"]:
        yield r.PassedOver("other_product")
        return
    subtitles = [as_dict(subtitle) for subtitle in as_list(fields.get("subtitles"))]
    title = fields["title"]
    if title.startswith("Created"):  # A Canvas has its text in the subtitles.
        title = "\n".join([title, *strings_in([subtitle.get("name") for subtitle in subtitles])])
    entry = Entry(
        title=title,
        former_title=title,
        answer="".join(as_text(as_dict(item).get("html")) for item in as_list(fields.get("safeHtmlItem"))),
        at=from_iso(fields["time"]),
        written_time=fields["time"],
        links=" ".join(strings_in([fields.get("details"), fields.get("titleUrl")])),
        files=strings_in([fields.get("attachedFiles"), fields.get("imageFile")]),
        uploads=strings_in([subtitle.get("url") for subtitle in subtitles]),
        is_english=_ENGLISH_SETTING in strings_in(fields.get("activityControls")),
    )
    yield from _rows(entry, state)


def _prompt_in(title: str) -> str:
    verb = re.match(_VERB, title)
    return title[verb.end() :].strip() if verb else title


def _attachments(entry: Entry) -> tuple[list[r.Block], list[r.Block]]:
    """Return the files that the person attached, and those that Gemini made."""
    listed_uploads = {unquote(name) for name in entry.uploads}
    in_answer = {unquote(name) for name in re.findall(_FILE_LINK, entry.answer)}
    uploaded: list[r.Block] = []
    generated: list[r.Block] = []
    for name in dict.fromkeys(map(unquote, entry.files)):
        is_generated = name in in_answer or re.fullmatch(_GENERATED_VIDEO, name)
        side = generated if is_generated and name not in listed_uploads else uploaded
        side.append(r.Attachment(name, asset=name))
    return uploaded, generated


def _is_prompt(entry: Entry) -> bool:
    """Tell a prompt with no answer from a survey, a rating and other activity, which only the verb does."""
    if entry.is_english:
        return entry.title.startswith(_PROMPT_VERBS)
    return not entry.title.startswith(_OTHER_VERBS)


def _rows(entry: Entry, state: State) -> Iterator[r.Item]:
    # The HTML export has whole seconds, and both must give the same message.
    at = entry.at and entry.at - entry.at % 1_000_000
    moment = at or entry.written_time
    prompt = _prompt_in(entry.title)
    key = fingerprint(moment, *prompt.split())
    answer_key = f"{key}/answer"
    # An entry that several branches share names them all. One that names no chat is a chat of its own.
    chats = list(dict.fromkeys(re.findall(_CHAT_LINK, entry.links))) or [key]
    uploaded, generated = _attachments(entry)
    reply = [*prose(_text(entry.answer)), *generated]
    if not reply and not _is_prompt(entry):
        yield from _activity(entry.title, chats[0], at, moment)
        if not entry.title.startswith(_OTHER_VERBS_OF_VERSION_1):  # That took it for a prompt.
            former = r.Message(chats[0], key, "user", "injected", [*prose(prompt), *uploaded], at)
            yield common.former_blocks("gemini-app", former)
        return
    if entry.former_title != entry.title:
        former_prompt = _prompt_in(entry.former_title)
        former_key = fingerprint(moment, *former_prompt.split())
        former = r.Message(chats[0], former_key, "user", "human", prose(former_prompt), at)
        yield common.former_blocks("gemini-app", former)
        yield r.FormerKey("message", former_key, key)
        yield r.FormerKey("message", f"{former_key}/answer", answer_key)
        if chats == [key]:
            yield r.FormerKey("session", former_key, key)
    for session in chats:
        # An entry's parent is further down the file, so it names a link that the older entry will supply.
        blocks = [*prose(prompt), *uploaded]
        yield r.Message(session, key, "user", "human", blocks, at, parent=f"before/{key}", revision=0, depth=1)
        if reply:
            yield r.Message(session, answer_key, "model", "assistant", reply, at, parent=key, revision=0, depth=2)
        newer = state.newer.pop(session, key)
        if newer != key:
            yield r.Link(session, f"before/{newer}", answer_key if reply else key, at)
        state.newer[session] = key
        common.trim(state.newer)
        # The oldest prompt has the highest revision, and so gives the title.
        yield r.Session(session, prompt[:_TITLE_LENGTH], revision=-at if at else None)


def _activity(title: str, session: str, at: int | None, moment: object) -> Iterator[r.Item]:
    heading, _, document = title.replace("\xa0", " ").partition("\n")
    if heading.startswith("Created") and document.strip():  # A Canvas, which names no chat.
        key = fingerprint(moment, heading)
        yield r.Message(key, key, "model", "assistant", prose(document.strip()), at)
        yield r.Session(key, heading)
    else:
        yield r.Event(session, "activity", at, title)


def detect_asset(head: Head) -> bool:
    in_takeout = head.path.parts[-4:-3] == ("Takeout",) and "Gemini" in head.path.parent.name
    return in_takeout and head.path.suffix not in (".html", ".json")


def parse_asset(record: Record, _: NoState) -> Iterator[r.Item]:
    yield r.Asset(record.path.name)


HTML = Source(
    "gemini-takeout-html",
    "gemini-app",
    VERSION,
    detect_html,
    parse_html,
    State,
    layout="marked",
    starts=_ENTRY,
    passed_over=PASSED_OVER,
)
JSON = Source("gemini-takeout-json", "gemini-app", VERSION, detect_json, parse_json, State, passed_over=PASSED_OVER)
ASSETS = Source(
    "gemini-takeout-asset", "gemini-app", VERSION, detect_asset, parse_asset, layout="opaque", side_file=True
)
