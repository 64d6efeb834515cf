"""The text inside nested values, and text that is safe to show."""

import json
import re
from functools import cache
from typing import Any, TypeVar

Text = TypeVar("Text", str, bytes)
MAX_NESTING = 64
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\r(?=\n)")


@cache
def control_character() -> re.Pattern[str]:
    """Return the pattern of what a terminal would act on. It is slow to compile, and a search does without."""
    return re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def inert(text: object) -> str:
    """The text without what could move a terminal's cursor, retitle its window or reorder what is
    shown.
    """
    shown = str(text)
    if shown.isprintable():
        return shown
    return control_character().sub("\ufffd", _ESCAPE_SEQUENCE.sub("", shown).replace("\r", "\n"))


def is_approved_plan(text: str | None) -> bool:
    """Tell whether the harness's text is a plan that the person approved, and so the task of its
    session.
    """
    return (text or "").startswith("Implement the following plan:\n")


def strings_in(value: Any, kind: type[Text] = str) -> list[Text]:  # type: ignore[assignment]
    """The non-empty strings among the values, at any depth, in order."""
    found = []
    pending = [value]
    while pending:
        value = pending.pop()
        if type(value) is kind:
            if value:
                found.append(value)
        elif isinstance(value, dict):
            pending += reversed(value.values())
        elif isinstance(value, list):
            pending += reversed(value)
    return found


def flattened(value: Any, levels: int = MAX_NESTING) -> Any:
    """The value with whatever lies more than `levels` deep as JSON text, so that no reader runs out
    of stack.
    """
    if not isinstance(value, dict | list):
        return value
    if not levels:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return [flattened(item, levels - 1) for item in value]
    return {key: item if type(item) is str else flattened(item, levels - 1) for key, item in value.items()}


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
