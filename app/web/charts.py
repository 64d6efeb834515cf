"""The geometry of the charts. Lengths are percentages, so that a chart can stretch without stretching its text."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

from .rendering import counted, day, money

Row = dict[str, Any]
MOST_SERIES = 6
MOST_COLUMNS = 120
CALENDAR_WEEKS = 26
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_OTHERS = "All others"


class Column(NamedTuple):
    first: date
    last: date
    label: str
    tip: str
    segments: list[tuple[int, float, float]]  # Its series, top and height.


class Columns(NamedTuple):
    unit: str
    series: list[tuple[str, float]]
    ticks: list[tuple[float, str]]
    columns: list[Column]
    left_out: float  # What has no date, or is older than the first column.


def cost_columns(rows: list[Row], split: str) -> Columns | None:
    """Stacked columns from rows of `day`, `split` and `cost_usd`."""
    priced = [row for row in rows if row["cost_usd"]]
    if not (dated := [row for row in priced if row["day"]]):
        return None
    first, last = min(row["day"] for row in dated), max(row["day"] for row in dated)
    unit = "day" if (last - first).days < 100 else "week" if (last - first).days < 700 else "month"
    periods = list(_periods(first, last, unit))[::-1]
    totals: dict[str, float] = defaultdict(float)
    for row in priced:
        totals[row[split] or f"No {split}"] += row["cost_usd"]
    series = sorted(totals.items(), key=lambda item: -item[1])
    if len(series) > MOST_SERIES:
        series[MOST_SERIES - 1 :] = [(_OTHERS, sum(cost for _, cost in series[MOST_SERIES - 1 :]))]
    place = {name: number for number, (name, _) in enumerate(series)}
    stacks, left_out = {start: [0.0] * len(series) for start, _ in periods}, 0.0
    for row in priced:
        if stack := row["day"] and stacks.get(_start(row["day"], unit)):
            stack[place.get(row[split] or f"No {split}", MOST_SERIES - 1)] += row["cost_usd"]
        else:
            left_out += row["cost_usd"]
    step, steps = _scale(max(map(sum, stacks.values())))
    ticks = [(100 - 100 * n / steps, f"${n * step:,.{0 if step >= 1 else 2}f}") for n in range(steps + 1)]
    columns = [_column(period, unit, stacks[period[0]], series, step * steps) for period in periods]
    return Columns(unit, series, ticks, columns, left_out)


def _start(moment: date, unit: str) -> date:
    return moment - timedelta({"day": 0, "week": moment.weekday(), "month": moment.day - 1}[unit])


def _periods(first: date, last: date, unit: str) -> Iterator[tuple[date, date]]:
    """Latest first. There are at least seven, so that one day's column does not fill the chart."""
    for number in range(MOST_COLUMNS):
        if (last < first and number >= 7) or last.year == date.min.year:
            return
        yield _start(last, unit), last
        last = _start(last, unit) - timedelta(1)


def _scale(highest: float) -> tuple[float, int]:
    """A round step of a cent or more, and how many of them reach `highest`."""
    rough = max(highest / 4, 0.01)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return step, math.ceil(highest / step)


def _column(
    period: tuple[date, date], unit: str, stack: list[float], series: list[tuple[str, float]], top: float
) -> Column:
    start = period[0]
    name = {"day": day(start), "week": f"Week of {day(start)}", "month": f"{start:%b %Y}"}[unit]
    lines, segments, below = [f"{name}: {money(sum(stack))}"], [], 0.0
    for number, cost in enumerate(stack):
        if cost:
            below += cost
            segments.append((number, round(100 - 100 * below / top, 2), round(100 * cost / top, 2)))
            lines.append(f"{series[number][0]}: {money(cost)}")
    label = {"day": f"{start.day} {start:%b}", "week": f"{start.day} {start:%b ’%y}", "month": name}[unit]
    return Column(*period, label, "\n".join(lines), segments)


class Cell(NamedTuple):
    column: int
    row: int
    level: int
    tip: str
    day: date | None = None


class Heatmap(NamedTuple):
    """A row for each weekday."""

    width: int
    labels: list[tuple[int, str]]
    cells: list[Cell]


def _level(count: int, highest: int) -> int:
    """On a square-root scale, so that one busy day does not wash out the rest."""
    return math.ceil(4 * math.sqrt(count / max(highest, 4))) if count else 0


def calendar(rows: list[Row]) -> Heatmap | None:
    """Prompts on each day of the half year up to the last active one."""
    if not (counts := {row["day"]: row["prompts"] for row in rows if row["day"] and row["day"].year > date.min.year}):
        return None
    last = max(counts)
    first = _start(last, "week") - timedelta(weeks=CALENDAR_WEEKS - 1)
    days = [first + timedelta(n) for n in range((last - first).days + 1)]
    highest = max(counts.get(one, 0) for one in days)
    cells = [
        Cell(*divmod(n, 7), _level(count, highest), f"{day(one)}\n{counted(count, 'prompt')}", one)
        for n, one in enumerate(days)
        for count in [counts.get(one, 0)]
    ]
    labels = [(n, f"{monday:%b}") for n, monday in enumerate(days[::7]) if monday.day <= 7]
    return Heatmap(CALENDAR_WEEKS, labels, cells)


def week(rows: list[Row]) -> Heatmap | None:
    """Prompts in each hour of the week."""
    if not (counts := {(row["weekday"], row["hour"]): row["prompts"] for row in rows if row["weekday"]}):
        return None
    highest = max(counts.values())
    cells = [
        Cell(hour, row, _level(count, highest), f"{weekday} {hour:02}:00\n{counted(count, 'prompt')}")
        for row, weekday in enumerate(WEEKDAYS)
        for hour in range(24)
        for count in [counts.get((weekday, hour), 0)]
    ]
    return Heatmap(24, [(hour, f"{hour:02}") for hour in range(0, 24, 3)], cells)
