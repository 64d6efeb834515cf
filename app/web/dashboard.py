"""What the dashboard shows. Each figure is one of `threadkeep report`'s."""

from typing import Any, Literal

from ...archive.transcripts.filters import Filters
from ..api import Archive
from . import charts, heatmaps

Split = Literal["model", "project", "origin"]
RANKED_ROWS = 6


def dashboard(archive: Archive, split: Split, filters: Filters) -> dict[str, Any]:
    """Gather the values for the dashboard's template."""
    cost, days, hours, tools, sessions = archive.reports(
        [
            ("cost", f"day,{split}", None),
            ("activity", "day", None),
            ("activity", "weekday,hour", None),
            ("tools", None, None),
            ("sessions", None, RANKED_ROWS),
        ],
        **filters,
    )
    failing = [row for row in tools.rows if row["failures"]]
    failing.sort(key=lambda row: row["failures"], reverse=True)
    return {
        "cost": cost,
        "activity": days,
        "tools": tools,
        "failing": failing[:RANKED_ROWS],
        "columns": charts.cost_columns(cost.rows, split),
        "calendar": heatmaps.calendar(days.rows),
        "week": heatmaps.week(hours.rows),
        "costliest": [row for row in sessions.rows if row["cost_usd"]],
        "runs": archive.runs(RANKED_ROWS),
    }
