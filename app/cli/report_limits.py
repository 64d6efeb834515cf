"""The `limits` report on a terminal: the latest windows, then the peaks and the pace."""

from collections import defaultdict
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import click

from .common import dim, dollars, inert
from .report_table import Row, bars, figure, sparkline
from .tables import Column, print_columns
from .wording import one_line

_BAR_WIDTH = 12
_SPARKLINE_WINDOWS = 30


def print_limits(report: dict[str, Any], most_rows: int) -> None:
    zone = ZoneInfo(report["timezone"])
    rows = report["rows"][-most_rows:]
    print_columns(_columns(rows, zone))
    left_out = len(report["rows"]) - len(rows)
    if left_out:
        click.echo(dim(f"… and {left_out:,} earlier; --limit shows them"))

    kinds = defaultdict(list)
    for row in report["rows"]:
        kinds[f"{row['origin']} {row['window']}", row["peak_percent"] is None].append(row)
    click.echo()
    for (kind, _), alike in sorted(kinds.items()):
        peak = max(alike, key=_use)
        history = sparkline([_use(row) for row in alike[-_SPARKLINE_WINDOWS:]])
        click.echo(inert(f"{kind}  {history}  peak {_described(peak)}, from {_time(peak['started_at'], zone)}"))
    for row in report["rows"]:
        if row["is_current"]:
            click.echo(inert(_pace(row, zone)))

    notes = [f"Times are in {report['timezone']}. Costs are at list prices."]
    if any(row["peak_percent"] is None for row in report["rows"]):
        notes.append("A row with no percentage is a five-hour block of requests: its tool gives no readings.")
    click.echo(dim(inert("\n" + "\n".join(notes + report["caveats"]))))


def _columns(rows: list[Row], zone: ZoneInfo) -> list[Column]:
    # A reading's bar is full at 100%, and a block's at the cost of the costliest block.
    by_percent = bars([row["peak_percent"] or 0 for row in rows], _BAR_WIDTH, full=100)
    by_cost = bars([_use(row) if row["peak_percent"] is None else 0 for row in rows], _BAR_WIDTH)
    return [
        Column("origin", [one_line(row["origin"], 20) for row in rows]),
        Column("window", [one_line(row["window"], 20) for row in rows]),
        Column("from", [_time(row["started_at"], zone) for row in rows]),
        Column("tokens", [figure(row, "total_tokens") for row in rows], is_numeric=True),
        Column("cost", [figure(row, "cost_usd") for row in rows], is_numeric=True),
        Column("peak", [figure(row, "peak_percent") for row in rows], is_numeric=True),
        Column("", [percent or cost for percent, cost in zip(by_percent, by_cost, strict=True)], style="cyan"),
    ]


def _use(row: Row) -> float:
    return float(row["cost_usd"] or 0 if row["peak_percent"] is None else row["peak_percent"])


def _described(row: Row) -> str:
    return figure(row, "cost_usd" if row["peak_percent"] is None else "peak_percent")


def _time(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def _pace(row: Row, zone: ZoneInfo) -> str:
    projected = dollars(row["projected_usd"]) if row["peak_percent"] is None else figure(row, "projected_percent")
    rate = f" ({dollars(row['hourly_usd'])} an hour)" if row["hourly_usd"] is not None else ""
    ending = f"{projected} by its end, {_time(row['ended_at'], zone)}"
    return f"Now: {row['origin']} {row['window']} is at {_described(row)}. At this pace{rate}, {ending}."
