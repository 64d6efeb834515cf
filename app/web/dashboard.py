"""What the dashboard shows. Each figure is one of `threadkeep report`'s."""

from typing import Any, Literal

from threadkeep.api import Archive
from threadkeep.archive.reading.filters import Filters
from threadkeep.web import charts

Split = Literal["model", "project", "origin"]
TOP = 6


def dashboard(archive: Archive, split: Split, filters: Filters) -> dict[str, Any]:
    cost = archive.report("cost", by=["day", split], **filters)
    days = archive.report("activity", by="day", **filters)
    tools = archive.report("tools", **filters)
    failing = sorted((row for row in tools.rows if row["failures"]), key=lambda row: -row["failures"])
    return {
        "cost": cost, "activity": days, "tools": tools, "failing": failing[:TOP],
        "columns": charts.cost_columns(cost.rows, split), "calendar": charts.calendar(days.rows),
        "week": charts.week(archive.report("activity", by="weekday,hour", **filters).rows),
        "costliest": [row for row in archive.report("sessions", limit=TOP, **filters).rows if row["cost_usd"]],
        "runs": archive.runs(TOP),
    }  # fmt: skip
