"""The forms that sessions are exported in, and their files."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...schemas.results import SessionInfo
from ..errors import UsageError
from ..ids import SHORT_ID_LENGTH
from ..store.files import write_durably
from . import as_html, as_markdown
from .as_html import Fetch
from .selection import Selection

SUFFIXES = {"markdown": ".md", "html": ".html", "jsonl": ".jsonl"}
# JSON may hold these as they are, but they split lines, reorder text, or say things that a reader cannot see.
_UNSEEN = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]")


def json_line(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], text)


def _jsonl(selections: Iterable[Selection]) -> Iterator[str]:
    for session, messages, left_out in selections:
        yield json_line({"type": "session", **session.model_dump(mode="json"), "left_out": left_out}) + "\n"
        for message in messages:
            fields = message.model_dump(mode="json", exclude={"blocks"})
            fields["blocks"] = [block.model_dump(mode="json", exclude_none=True) for block in message.blocks]
            yield json_line({"type": "message", "session_id": session.session_id, **fields}) + "\n"


def document(form: str, selections: Iterable[Selection], fetch: Fetch) -> Iterator[str]:
    if form not in SUFFIXES:
        raise UsageError(f"The format is one of {', '.join(SUFFIXES)}.")
    if form == "html":
        return as_html.document(selections, fetch)
    return _jsonl(selections) if form == "jsonl" else as_markdown.document(selections)


def file_name(session: SessionInfo, form: str) -> str:
    """Name a session's file in a way that is valid on every platform, whatever the title."""
    words = "-".join(re.findall(r"[^\W_]+", (session.title or "").lower()))[:48].strip("-")
    day = f"{session.started_at:%Y-%m-%d}" if session.started_at else ""
    return "-".join(filter(None, [day, words, session.session_id[:SHORT_ID_LENGTH]])) + SUFFIXES.get(form, "")


def write(target: Path, form: str | None, selections: Iterable[Selection], fetch: Fetch) -> list[Path]:
    """Write one file, or a folder of them. Each appears whole or not at all, and only its owner can read it."""
    file_form = _form_of_file(target)
    if file_form:
        if form and form != file_form:
            raise UsageError(f"{target.name} is not a name for {form}. Use {SUFFIXES[form]}.")
        return [_write_file(target, file_form, selections, fetch)]
    if not target.is_dir() and (target.suffix or target.exists()):
        raise UsageError(f"Export to a .md, .html or .jsonl file, or to a folder. {target} is neither.")
    form = form or "markdown"
    written = []
    for selection in selections:
        path = target / file_name(selection.session, form)
        written.append(_write_file(path, form, [selection], fetch))
    return written


def _form_of_file(target: Path) -> str | None:
    if target.is_dir():
        return None
    forms = {suffix: form for form, suffix in SUFFIXES.items()}
    return forms.get(target.suffix.lower())


def _write_file(path: Path, form: str, selections: Iterable[Selection], fetch: Fetch) -> Path:
    pieces = document(form, selections, fetch)
    write_durably(path, (piece.encode("utf-8", "replace") for piece in pieces))
    return path
