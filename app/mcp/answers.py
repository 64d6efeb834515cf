"""Answers as an agent gets them: JSON, masked before anything is cut, and never larger than a fixed size."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any

from pydantic import BaseModel

from ...archive.export.masker import Masker
from ...archive.export.writer import json_line

MOST_BYTES = 32_000
_HEADING_BYTES = 6_000  # The part of a page that is kept for the fields beside its items.
_MOST_ITEM_BYTES = 8_000
_MOST_DEPTH = 20
_NARROWEST_CLIP = 32


def plain(value: Any, depth: int = 0) -> Any:
    """Convert a value to JSON's own types, leaving out the fields of a result that are not set."""
    if depth > _MOST_DEPTH:
        return "…"
    if isinstance(value, BaseModel):
        return {name: plain(item, depth + 1) for name, item in value if item is not None and item != []}
    if isinstance(value, dict):
        return {str(name): plain(item, depth + 1) for name, item in value.items()}
    if type(value).__name__ == "MonthDayNano":
        # Arrow's interval is a tuple, so it would otherwise show as three bare numbers.
        return {"months": value.months, "days": value.days, "seconds": value.nanoseconds / 1e9}
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)  # A sum of integers, which a float could round.
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return f"[{len(value)} bytes]"  # They could not be masked.
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, date):
        return value.isoformat()
    if value is None or isinstance(value, int | str):
        return value
    return str(value)


def pick(result: Any, names: set[str]) -> dict[str, Any]:
    """Keep only these fields of a result, as plain values."""
    return {name: value for name, value in plain(result).items() if name in names}


def json_size(value: Any) -> int:
    return len(json_line(value).encode("utf-8", "replace"))


def fitted(value: Any, most_bytes: int) -> Any:
    """Cut a value's longest texts and lists until it fits. Each cut says how much it left out."""
    shown = value
    width = most_bytes
    while json_size(shown) > most_bytes:
        if width < _NARROWEST_CLIP:
            return "[too large to show]"
        shown = _clipped(value, width)
        width = width * 2 // 3
    return shown


def _clipped(value: Any, width: int) -> Any:
    """Cut each text to `width` characters, and each list and mapping in proportion."""
    most_items = max(width // 8, 16)
    if isinstance(value, str) and len(value) > width:
        return f"{value[:width]}… [{len(value) - width} more characters]"
    if isinstance(value, list):
        items = [_clipped(item, width) for item in value[:most_items]]
        if len(value) > len(items):
            items.append(f"… [{len(value) - len(items)} more]")
        return items
    if isinstance(value, dict):
        first_fields = islice(value.items(), 4 * most_items)
        fields = {_clipped(name, width): _clipped(item, width) for name, item in first_fields}
        if len(value) > len(fields):
            fields["…"] = f"{len(value) - len(fields)} more"
        return fields
    return value


class Answers:
    """Makes answers that are masked first, and then cut to size."""

    def __init__(self, masker: Masker) -> None:
        self.masker = masker

    def one(self, value: Any, most_bytes: int = MOST_BYTES) -> Any:
        return fitted(self.masker.value(plain(value)), most_bytes)

    def page(
        self,
        name: str,
        items: Iterable[Any],
        offset: int,
        limit: int,
        about: dict[str, Any] | None = None,
        *,
        has_more: bool = False,
    ) -> str:
        """Return as many items as fit, as JSON, with the offset of the next page.

        `items` starts at `offset`. There is a next page if any are left over, or with `has_more`.
        """
        taken: list[Any] = []
        room = MOST_BYTES - _HEADING_BYTES
        for item in items:
            if len(taken) == limit:
                has_more = True
                break
            shown = self.one(item, _MOST_ITEM_BYTES)
            room -= json_size(shown) + len(",")
            if room < 0:
                has_more = True
                break
            taken.append(shown)
        heading = self.one(about or {}, _HEADING_BYTES - 100)
        if not isinstance(heading, dict):  # It was too large to show.
            heading = {}
        next_offset = offset + len(taken) if has_more else None
        return json_line(heading | {name: taken, "next_offset": next_offset})
