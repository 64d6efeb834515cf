"""The cells of the two activity heatmaps. Each has a row for each weekday, and is made from rows of day and hour."""

import math
from collections import Counter
from datetime import date, timedelta
from typing import Any, NamedTuple

from ...archive.texts import counted
from .rendering import day

Row = dict[str, Any]
CALENDAR_WEEKS = 26
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_LEVELS = 4


class Cell(NamedTuple):
    column: int
    row: int
    level: int
    tip: str
    day: date | None = None


class Label(NamedTuple):
    column: int
    text: str


class Heatmap(NamedTuple):
    width: int
    labels: list[Label]
    cells: list[Cell]


def calendar(rows: list[Row]) -> Heatmap | None:
    """Lay out the prompts on each day of the half year up to the last active one."""
    counts: Counter[date] = Counter()
    for active in rows:
        if active["day"] and active["day"].year > date.min.year:
            counts[active["day"]] += active["prompts"]
    if not counts:
        return None
    last = max(counts)
    first_monday = last - timedelta(days=last.weekday(), weeks=CALENDAR_WEEKS - 1)
    days = [first_monday + timedelta(days=n) for n in range((last - first_monday).days + 1)]
    highest = max(counts.get(one, 0) for one in days)
    cells = []
    for number, one in enumerate(days):
        count = counts.get(one, 0)
        column, row = divmod(number, 7)
        tip = f"{day(one)}\n{counted(count, 'prompt')}"
        cells.append(Cell(column, row, _level(count, highest), tip, one))
    mondays = days[::7]
    labels = [Label(column, f"{monday:%b}") for column, monday in enumerate(mondays) if monday.day <= 7]
    return Heatmap(CALENDAR_WEEKS, labels, cells)


def week(rows: list[Row]) -> Heatmap | None:
    """Lay out the prompts in each hour of the week."""
    counts: Counter[tuple[str, int]] = Counter()
    for active in rows:
        if active["day"]:
            counts[WEEKDAYS[active["day"].weekday()], active["hour"]] += active["prompts"]
    if not counts:
        return None
    highest = max(counts.values())
    cells = []
    for row, weekday in enumerate(WEEKDAYS):
        for hour in range(24):
            count = counts.get((weekday, hour), 0)
            tip = f"{weekday} {hour:02}:00\n{counted(count, 'prompt')}"
            cells.append(Cell(hour, row, _level(count, highest), tip))
    labels = [Label(hour, f"{hour:02}") for hour in range(0, 24, 3)]
    return Heatmap(24, labels, cells)


def _level(count: int, highest: int) -> int:
    """Choose a shade on a square-root scale, so that one busy day does not wash out the rest."""
    if not count:
        return 0
    return math.ceil(_LEVELS * math.sqrt(count / max(highest, _LEVELS)))
