"""The rows of the `limits` report: a plan's windows where the tool gives readings, and five-hour blocks elsewhere."""

from bisect import bisect_right
from collections import defaultdict
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from ..store.statements import statements
from ..times import to_datetime
from .blocks import BLOCK, HOUR, block_starts
from .engine import Row

SQL = statements(__file__)
_MINUTE = HOUR // 60
_WINDOW_NAMES = {300: "5h", 1440: "day", 10080: "week"}
_SUMS = ("requests", "total_tokens", "cost_usd", "unpriced_tokens")
_LEAST_ELAPSED = 15 * _MINUTE  # A pace over less time than this says little.


def answer(parts: list[Row], values: dict[str, Any], now: int) -> list[Row]:
    """Turn the rows of the `parts` query into the report's total, followed by its rows, oldest first."""
    windows = [part for part in parts if part["kind"] == "window"]
    windows += _blocks([part for part in parts if part["kind"] == "hour"])
    since = values.get("since", 0)
    until = values.get("until", 1 << 62)
    shown = [window for window in windows if window["ends"] > since and window["starts"] <= until]
    # A window in which the filters leave no request is not listed. Unfiltered, its readings are enough.
    is_filtered = values.keys() - {"since", "until"}
    rows = [_row(window, now) for window in shown if window["requests"] or not is_filtered]
    rows.sort(key=itemgetter("started_at", "origin", "window", "ended_at"))
    _mark_peaks(rows)
    return [_total(parts, rows), *rows]


def _blocks(hours: list[Row]) -> list[Row]:
    blocks = []
    for origin, group in groupby(sorted(hours, key=itemgetter("origin")), itemgetter("origin")):
        own_hours = list(group)
        starts = block_starts(hour["starts"] for hour in own_hours)
        members = defaultdict(list)
        for hour in own_hours:
            members[starts[bisect_right(starts, hour["starts"]) - 1]].append(hour)
        for start, held in members.items():
            span = {"origin": origin, "window_minutes": BLOCK // _MINUTE, "starts": start, "ends": start + BLOCK}
            sums = {name: _known_sum([hour[name] for hour in held]) for name in _SUMS}
            sets = {name: {id_ for hour in held for id_ in hour[name] or ()} for name in ("sessions", "partial")}
            blocks.append(span | sums | sets)
    return blocks


def _known_sum(values: list[Any]) -> Any:
    known = [value for value in values if value is not None]
    return round(sum(known), 9) if known else None


def _row(window: Row, now: int) -> Row:
    minutes = window["window_minutes"]
    name = _WINDOW_NAMES.get(minutes, f"{minutes / 60:g}h")
    if window.get("limit_name") not in (None, window["origin"]):
        name = f"{name} {window['limit_name']}"
    is_current = window["starts"] <= now < window["ends"] and not window.get("is_superseded")
    return {
        "origin": window["origin"],
        "window": name,
        "started_at": _second(window["starts"]),
        "ended_at": _second(window["ends"]),
        "is_current": is_current,
        "is_peak": False,
        **_pace(window, now if is_current else None),
        **_figures(window, window.get("peak_percent")),
    }


def _second(time: int) -> datetime | None:
    return to_datetime(time - time % 1_000_000)


def _figures(part: Row, peak_percent: float | None) -> Row:
    return {
        "session_count": len(part["sessions"] or ()),
        "requests": part["requests"] or 0,
        "total_tokens": part["total_tokens"] or 0,
        "cost_usd": part["cost_usd"],
        "peak_percent": peak_percent,
        "unpriced_tokens": part["unpriced_tokens"] or 0,
        "lower_bound_sessions": len(part["partial"] or ()),
    }


def _pace(window: Row, now: int | None) -> Row:
    """Say where a current window will end, if its use goes on at the average rate so far."""
    pace = dict.fromkeys(("hourly_usd", "projected_usd", "projected_percent"))
    if now is None:
        return pace
    elapsed = max(now - window["starts"], _LEAST_ELAPSED)
    scale = max((window["ends"] - window["starts"]) / elapsed, 1)
    if window["cost_usd"] is not None:
        pace["hourly_usd"] = window["cost_usd"] * HOUR / elapsed
        pace["projected_usd"] = window["cost_usd"] * scale
    if window.get("last_percent") is not None:
        pace["projected_percent"] = window["last_percent"] * scale
    return pace


def _mark_peaks(rows: list[Row]) -> None:
    """Mark the fullest window of each kind. Blocks have no percentage, so their cost decides, and then their tokens."""
    kinds = defaultdict(list)
    for row in rows:
        kinds[row["origin"], row["window"], row["peak_percent"] is None].append(row)
    for alike in kinds.values():
        peak = max(alike, key=lambda row: (row["peak_percent"] or 0, row["cost_usd"] or 0, row["total_tokens"]))
        peak["is_peak"] = True


def _total(parts: list[Row], rows: list[Row]) -> Row:
    (whole,) = (part for part in parts if part["kind"] == "total")
    peak = max((row["peak_percent"] for row in rows if row["peak_percent"] is not None), default=None)
    labels = dict.fromkeys(("origin", "window", "started_at", "ended_at", "is_current", "is_peak"))
    extras = {"unpriced_models": whole["unpriced_models"]}
    return labels | _pace(whole, None) | {"is_overall": True} | _figures(whole, peak) | extras
