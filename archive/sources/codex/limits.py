"""The readings of the plan's limits, which Codex writes with its token counts."""

from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ...times import from_iso, from_seconds
from ..common import as_count, as_dict, as_name
from .lines import Info
from .state import Reader

_WINDOWS = ("primary", "secondary")


def read_limits(reader: Reader, info: Info | None, limits: dict[str, Any]) -> Iterator[r.RateLimit]:
    """Yield a reading for each window. Call it before the thread's total takes in this count."""
    state = reader.state
    total = (info and info.total_token_usage) or state.total
    # A fork replays readings with new times, so a reading is known by the thread's total, and its place among
    # those with that total.
    state.readings_of_total = state.readings_of_total + 1 if total == state.total else 1
    opens_fork = state.is_fork and not state.has_answer and total != state.total
    if opens_fork or reader.is_replayed or reader.is_inherited or reader.is_unmatched_copy:
        return
    at = reader.at
    tokens = f"{total.input_tokens}/{total.output_tokens}" if total else ""
    for name in _WINDOWS:
        window = _window(limits, name)
        percent = window.get("used_percent")
        if not isinstance(percent, int | float):
            continue
        yield r.RateLimit(
            state.thread,
            key=f"{state.turn.prefix or state.scope}/{tokens}/{state.readings_of_total}/{name}/{percent}",
            at=at,
            used_percent=percent,
            window_minutes=as_count(window.get("window_minutes")) or None,
            resets_at=_reset_time(window, at),
            name=as_name(limits.get("limit_id")),
            plan=as_name(limits.get("plan_type")),
        )


def _window(limits: dict[str, Any], name: str) -> dict[str, Any]:
    """Return a window's fields. The first releases with limits wrote them flat, as `primary_used_percent`."""
    if name in limits:
        return as_dict(limits[name])
    return {field.removeprefix(f"{name}_"): value for field, value in limits.items() if field.startswith(name)}


def _reset_time(window: dict[str, Any], at: int | None) -> int | None:
    wait = window.get("resets_in_seconds")
    if at and isinstance(wait, int | float):
        return from_seconds(at / 1e6 + wait)
    return from_seconds(window.get("resets_at")) or from_iso(window.get("resets_at"))
