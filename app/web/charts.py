"""The geometry of the cost chart.

Lengths are percentages, so that it can stretch while its text does not.
"""

import math
from collections import defaultdict
from datetime import date, timedelta
from typing import Any, Literal, NamedTuple

from .rendering import day, money

Row = dict[str, Any]
Unit = Literal["day", "week", "month"]
MOST_SERIES = 6
MOST_COLUMNS = 120
_FEWEST_COLUMNS = 7  # So that one day's column does not fill the chart.
_OTHERS = "All others"


class Period(NamedTuple):
    first: date
    last: date


class Series(NamedTuple):
    name: str
    cost: float


class Tick(NamedTuple):
    y: float
    label: str


class Segment(NamedTuple):
    series: int
    top: float
    height: float


class Column(NamedTuple):
    first: date
    last: date
    label: str
    tip: str
    segments: list[Segment]


class Columns(NamedTuple):
    unit: Unit
    series: list[Series]
    others: list[Series]  # What the last series stands for, if there were too many.
    ticks: list[Tick]
    columns: list[Column]
    left_out: float  # The cost that has no date, or is older than the first column.


def cost_columns(rows: list[Row], split: str) -> Columns | None:
    """Lay out stacked columns from rows of `day`, `split` and `cost_usd`."""
    priced = [row for row in rows if row["cost_usd"]]
    days = [row["day"] for row in priced if row["day"]]
    if not days:
        return None
    whole = Period(min(days), max(days))
    unit = _unit_for(whole)
    periods = _periods(whole, unit)
    series = _series(priced, split)
    others = series[MOST_SERIES - 1 :] if len(series) > MOST_SERIES else []
    if others:
        series = [*series[: MOST_SERIES - 1], Series(_OTHERS, sum(one.cost for one in others))]

    series_numbers = {one.name: number for number, one in enumerate(series)}
    stacks = {period.first: [0.0] * len(series) for period in periods}
    left_out = 0.0
    for row in priced:
        stack = stacks.get(_start(row["day"], unit)) if row["day"] else None
        if stack is None:
            left_out += row["cost_usd"]
        else:
            number = series_numbers.get(_series_name(row, split), MOST_SERIES - 1)
            stack[number] += row["cost_usd"]

    step, steps = _scale(max(sum(stack) for stack in stacks.values()))
    digits = 0 if step >= 1 else 2
    ticks = [Tick(100 - 100 * n / steps, f"${n * step:,.{digits}f}") for n in range(steps + 1)]
    columns = [_column(period, unit, stacks[period.first], series, step * steps) for period in periods]
    return Columns(unit, series, others, ticks, columns, left_out)


def _unit_for(whole: Period) -> Unit:
    days = (whole.last - whole.first).days
    if days < 100:
        return "day"
    return "week" if days < 700 else "month"


def _start(moment: date, unit: Unit) -> date:
    """Return the first day of the day, week or month that holds `moment`."""
    if unit == "week":
        return moment - timedelta(days=moment.weekday())
    if unit == "month":
        return moment.replace(day=1)
    return moment


def _periods(whole: Period, unit: Unit) -> list[Period]:
    """Divide a time into a period for each column, in order.

    If there are too many, the oldest go.
    """
    periods: list[Period] = []
    last = whole.last
    while len(periods) < MOST_COLUMNS and last.year > date.min.year:
        if last < whole.first and len(periods) >= _FEWEST_COLUMNS:
            break
        first = _start(last, unit)
        periods.append(Period(first, last))
        last = first - timedelta(days=1)
    return periods[::-1]


def _series_name(row: Row, split: str) -> str:
    return str(row[split] or f"No {split}")


def _series(rows: list[Row], split: str) -> list[Series]:
    """Total each series, the costliest first."""
    totals: dict[str, float] = defaultdict(float)
    for row in rows:
        totals[_series_name(row, split)] += row["cost_usd"]
    series = [Series(name, cost) for name, cost in totals.items()]
    return sorted(series, key=lambda one: one.cost, reverse=True)


def _scale(highest: float) -> tuple[float, int]:
    """Choose a round step of a cent or more, and count the steps that reach `highest`."""
    rough = max(highest / 4, 0.01)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return step, math.ceil(highest / step)


def _column(
    period: Period,
    unit: Unit,
    stack: list[float],
    series: list[Series],
    full_scale: float,
) -> Column:
    title, label = _title_and_label(period.first, unit)
    tip_lines = [f"{title}: {money(sum(stack))}"]
    segments = []
    stacked = 0.0
    for number, cost in enumerate(stack):
        if not cost:
            continue
        stacked += cost
        top = round(100 - 100 * stacked / full_scale, 2)
        height = round(100 * cost / full_scale, 2)
        segments.append(Segment(number, top, height))
        tip_lines.append(f"{series[number].name}: {money(cost)}")
    return Column(period.first, period.last, label, "\n".join(tip_lines), segments)


def _title_and_label(first: date, unit: Unit) -> tuple[str, str]:
    """Name a period in full for its tip, and in short for the axis."""
    if unit == "day":
        return day(first), f"{first.day} {first:%b}"
    if unit == "week":
        return f"Week of {day(first)}", f"{first.day} {first:%b ’%y}"
    return f"{first:%b %Y}", f"{first:%b %Y}"
