"""What the dashboard shows. Each figure is one of `threadkeep report`'s."""

from typing import Any, Literal

from ...archive.transcripts.filters import Filters
from ..api import Archive
from . import charts

Split = Literal["model", "project", "origin"]
TOP = 6


def dashboard(archive: Archive, split: Split, filters: Filters) -> dict[str, Any]:
    cost, days, hours, tools, sessions = archive.reports(
        [
            ("cost", f"day,{split}", None),
            ("activity", "day", None),
            ("activity", "weekday,hour", None),
            ("tools", None, None),
            ("sessions", None, TOP),
        ],
        **filters,
    )
    failing = sorted((row for row in tools.rows if row["failures"]), key=lambda row: -row["failures"])
    return {
        "cost": cost,
        "activity": days,
        "tools": tools,
        "failing": failing[:TOP],
        "columns": charts.cost_columns(cost.rows, split),
        "calendar": charts.calendar(days.rows),
        "week": charts.week(hours.rows),
        "costliest": [row for row in sessions.rows if row["cost_usd"]],
        "runs": archive.runs(TOP),
    }
