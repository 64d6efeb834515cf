"""Answers as an agent gets them: JSON, masked before anything is cut, and never larger than a fixed size."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from ...archive.export.masker import Masker
from ...archive.export.writer import json_line

MOST_BYTES = 32_000
_BESIDE_ITEMS = 6_000  # Kept for what a page says of itself.
_MOST_FOR_ITEM, _DEEPEST = 8_000, 20


def plain(value: Any, depth: int = 0) -> Any:
    """JSON's own types. A result's fields that are not set are left out."""
    if depth > _DEEPEST:
        return "…"
    if isinstance(value, BaseModel):
        return {name: plain(item, depth + 1) for name, item in value if item is not None and item != []}
    if isinstance(value, dict):
        return {str(name): plain(item, depth + 1) for name, item in value.items()}
    if type(value).__name__ == "MonthDayNano":  # Arrow's interval, which would show as three bare numbers.
        return {"months": value.months, "days": value.days, "seconds": value.nanoseconds / 1e9}
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:  # A sum of integers, which a float could round.
        return int(value)
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return f"[{len(value)} bytes]"  # They could not be masked.
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, date):
        return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)


def size(value: Any) -> int:
    return len(json_line(value).encode("utf-8", "replace"))


def _clipped(value: Any, width: int) -> Any:
    most = max(width // 8, 16)
    if isinstance(value, str) and len(value) > width:
        return f"{value[:width]}… [{len(value) - width} more characters]"
    if isinstance(value, list):
        return [_clipped(item, width) for item in value[:most]] + [f"… [{len(value) - most} more]"] * (
            len(value) > most
        )
    if isinstance(value, dict):
        kept = {_clipped(name, width): _clipped(item, width) for name, item in list(value.items())[: 4 * most]}
        return kept | ({"…": f"{len(value) - len(kept)} more"} if len(value) > len(kept) else {})
    return value


def fitted(value: Any, most_bytes: int) -> Any:
    """With its longest texts and lists cut until it fits. Each cut says how much it left out."""
    shown, width = value, most_bytes
    while size(shown) > most_bytes:
        if width < 32:
            return "[too large to show]"
        shown, width = _clipped(value, width), width * 2 // 3
    return shown


class Answers:
    def __init__(self, masker: Masker) -> None:
        self.masker = masker

    def one(self, value: Any, most_bytes: int = MOST_BYTES) -> Any:
        return fitted(self.masker.value(plain(value)), most_bytes)

    def page(
        self, name: str, items: Iterable[Any], offset: int, limit: int, about: dict[str, Any] | None = None
    ) -> str:
        """`items` starts at `offset`, and goes past `limit` if there is more to have."""
        taken: list[Any] = []
        room, more = MOST_BYTES - _BESIDE_ITEMS, False
        for item in items:
            if more := len(taken) == limit:
                break
            shown = self.one(item, _MOST_FOR_ITEM)
            if more := (room := room - size(shown) - 1) < 0:
                break
            taken.append(shown)
        heading = self.one(about or {}, _BESIDE_ITEMS - 100)
        heading = heading if isinstance(heading, dict) else {}
        return json_line(heading | {name: taken, "next_offset": offset + len(taken) if more else None})
