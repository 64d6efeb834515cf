"""Values as the commands word them. It does without click: see plain_search.py."""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo

from ...archive.ids import SHORT_ID_LENGTH
from ...archive.texts import control_character, counted, inert


def one_line(text: object, width: int) -> str:
    """Put text on one harmless line of at most `width` characters."""
    start = str(text)[: width * 8]  # Enough to fill the line, even if most of it is white space.
    line = " ".join(inert(start).split())
    if len(line) <= width:
        return line
    return line[: width - 1] + "…"


def dotted(parts: Iterable[str | None]) -> str:
    """Join the parts that are not empty with middle dots."""
    return " · ".join(part for part in parts if part)


def short_id(public_id: str | None) -> str:
    return public_id[:SHORT_ID_LENGTH] if public_id else ""


def time_in(zone: tzinfo | None, moment: datetime | None) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}" if moment else ""


def pending_note(stage: str, messages: int) -> str:
    return f"{stage} is still pending for {counted(messages, 'message')}. Run `threadkeep sync` to catch up."


def harmless_json(text: str) -> str:
    """Escape the characters that JSON may hold as they are, but that a terminal would act on."""
    return text if text.isprintable() else control_character().sub(_json_escape, text)


def _json_escape(character: re.Match[str]) -> str:
    return f"\\u{ord(character.group()):04x}"
