"""The figures for an agent's status bar. They come from SQLite, as DuckDB starts too slowly."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from ..store import generations, prices
from ..store.generations import Connection
from ..store.statements import SCHEMAS, statements
from ..times import from_datetime, from_iso, from_seconds
from ..zones import chosen_zone
from .blocks import BLOCK, HOUR, block_starts

SQL = statements(__file__)
_FIRST_LOOK_BACK = 48 * HOUR
_CLAUDE_WINDOWS = {"five_hour": 300, "seven_day": 10080}


class Cost(NamedTuple):
    usd: float | None
    is_partial: bool = False  # Some requests have no known price.


class Window(NamedTuple):
    minutes: int
    ends_at: int | None
    used_percent: float | None = None  # Only where the tool gave a reading.
    cost: Cost | None = None


class Status(NamedTuple):
    session: Cost | None
    today: Cost | None
    windows: list[Window]


def status(root: Path, told: dict[str, Any], origin: str, now: int) -> Status:
    """Work out the figures. `told` is the JSON that Claude Code gives a status line, and may be empty.

    It never waits for an index to be built: without one, it gives only what it was told.
    """
    own_count = _number(_section(told, "cost").get("total_cost_usd"))
    session = None if own_count is None else Cost(own_count)
    windows = _told_windows(told, now)
    if not (root / "source.db").exists() or generations.current_fault(root):
        return Status(session, None, windows)

    own_prices = json.dumps([price._asdict() for price in prices.prices(root)])
    today = datetime.fromtimestamp(now / 1e6, chosen_zone(root)).replace(hour=0, minute=0, second=0, microsecond=0)
    with generations.reading(generations.current(root)) as db:

        def cost(requests: str, **values: Any) -> Cost | None:
            query = SQL["cost"].format(requests=SQL[requests], priced=_pricing_query())
            ((count, priced, usd),) = db.execute(query, {"prices": own_prices, **values}).fetchall()
            return Cost(usd, is_partial=priced < count) if count else None

        archived = cost("of_session", native_id=_native_id(told))
        # The archive is as fresh as its last pass, and the tool's own count starts anew when a session is resumed.
        if archived and (archived.usd or 0) >= (own_count or 0):
            session = archived
        windows = windows or _read_windows(db, origin, now) or _current_block(db, origin, now)
        for position, window in enumerate(windows):
            if window.ends_at and window.minutes * 60_000_000 <= BLOCK:
                start = window.ends_at - window.minutes * 60_000_000
                windows[position] = window._replace(cost=cost("since", since=start, origin=origin))
        spent_today = cost("since", since=from_datetime(today.astimezone()), origin=None)
    return Status(session, spent_today or Cost(0), windows)


def _native_id(told: dict[str, Any]) -> str:
    return str(told.get("session_id")).encode("ascii", "replace").decode()


def _pricing_query() -> str:
    """Return the query behind the `usage` view. Its tables lose their databases' names, so that ours can stand in."""
    macro = (SCHEMAS / "views" / "11_pricing.sql").read_text("utf-8")
    _, _, query = macro.partition(" AS TABLE\n")
    return re.sub(r"\btk_(?:index|user)\.", "", query).rstrip(";\n")


def _section(fields: dict[str, Any], name: str) -> dict[str, Any]:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e12 else None


def _told_windows(told: dict[str, Any], now: int) -> list[Window]:
    windows = []
    for name, minutes in _CLAUDE_WINDOWS.items():
        reading = _section(_section(told, "rate_limits"), name)
        percent = _number(reading.get("used_percentage"))
        ends_at = from_seconds(reading.get("resets_at")) or from_iso(reading.get("resets_at"))
        if percent is not None and (ends_at is None or ends_at > now):
            windows.append(Window(minutes, ends_at, percent))
    return windows


def _read_windows(db: Connection, origin: str, now: int) -> list[Window]:
    """Return the windows of the tool's latest reading that are still open."""
    return [Window(*row) for row in db.execute(SQL["last_reading"], {"origin": origin, "now": now})]


def _current_block(db: Connection, origin: str, now: int) -> list[Window]:
    """Find the five-hour block that is open, if one is. Each follows from the one before, back to a long pause."""
    look_back = _FIRST_LOOK_BACK
    while True:
        since = now - look_back
        hours = [hour for (hour,) in db.execute(SQL["hours"], {"origin": origin, "since": since, "now": now})]
        has_pause = any(later - earlier >= BLOCK for earlier, later in zip([since, *hours], [*hours, now], strict=True))
        if has_pause:
            break
        look_back *= 4
    ends = [start + BLOCK for start in block_starts(hours)]
    return [Window(BLOCK // 60_000_000, end) for end in ends if end > now]
