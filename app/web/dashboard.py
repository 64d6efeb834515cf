"""What the dashboard shows, and the pages that lead from a figure to its cause.

Each figure is one of `threadkeep report`'s.
"""

from collections import defaultdict
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from ...archive.transcripts.filters import Filters
from ..api import Archive
from . import charts, heatmaps

Split = Literal["model", "project", "origin"]
Row = dict[str, Any]
Values = dict[str, Any]  # For a template.
RANKED_ROWS = 6


class FailingCommand(NamedTuple):
    name: str
    calls: list[Row]


def overview(archive: Archive, split: Split, filters: Filters) -> Values:
    """Gather what is drawn first, which takes one query. The other cards follow."""
    cost = archive.report("cost", by=f"day,{split}", **filters)
    return {
        "is_empty": not (cost.rows or _has_activity(archive, filters)),
        "cost": cost,
        "columns": charts.cost_columns(cost.rows, split),
        "runs": archive.runs(RANKED_ROWS),
    }


def _has_activity(archive: Archive, filters: Filters) -> bool:
    reports = archive.reports([("activity", None, 1), ("tools", None, 1)], **filters)
    return any(report.rows for report in reports)


def activity_cards(archive: Archive, filters: Filters) -> Values:
    """Gather the counts of sessions and calls, the heatmaps, the costliest sessions and the failing tools."""
    hours, tools, sessions = archive.reports(
        [("activity", "day,hour", None), ("tools", None, None), ("sessions", None, RANKED_ROWS)],
        **filters,
    )
    failing = [row for row in tools.rows if row["failures"]]
    failing.sort(key=itemgetter("failures"), reverse=True)
    return {
        "activity": hours,
        "tools": tools,
        "failing": failing[:RANKED_ROWS],
        "calendar": heatmaps.calendar(hours.rows),
        "week": heatmaps.week(hours.rows),
        "costliest": [row for row in sessions.rows if row["cost_usd"]],
    }


def limits_card(archive: Archive, filters: Filters) -> Values:
    """Gather the plan's current, fullest and latest windows."""
    limits = archive.report("limits", **filters)
    ranked = sorted(limits.rows, key=_window_rank, reverse=True)
    return {"limits": limits, "windows": ranked[:RANKED_ROWS]}


def _window_rank(window: Row) -> tuple[Any, ...]:
    """Each tool has a peak, so those of tools that are hardly used must not crowd out the others."""
    size = (window["peak_percent"] or 0, window["cost_usd"] or 0) if window["is_peak"] else ()
    return window["is_current"], size, window["started_at"]


def waste_card(archive: Archive, filters: Filters) -> Values:
    return {"waste": archive.report("waste", **filters)}


def windows(archive: Archive, filters: Filters) -> Values:
    """Gather every window of the plan, the latest first."""
    limits = archive.report("limits", **filters)
    return {"report": limits, "rows": limits.rows[::-1]}


def sessions(archive: Archive, model: str | None, filters: Filters) -> Values:
    """Gather the sessions that made a period's cost, or one model's, each with its part of it."""
    report = archive.report("sessions", by="session,model" if model else None, **filters)
    # The filter would also take in each model whose name holds this one's.
    return {"report": report, "rows": [row for row in report.rows if row.get("model") == model]}


def failures(archive: Archive, tool: str | None, filters: Filters) -> Values:
    """Gather a tool's failed calls, under the program to blame or else under what the call was given."""
    filters = filters | {"tool": tool, "failed": True}
    requests = [("tools", "day,tool,command,call", None), ("tools", "session", None)]
    calls, by_session = archive.reports(requests, **filters)
    grouped = defaultdict(list)
    for call in reversed(calls.rows):
        if call["failures"] and tool in (None, call["tool"]):  # The filter takes `bash` for `Bash` too.
            grouped[call["command"] or call["detail"]].append(call)
    commands = [FailingCommand(name, failed) for name, failed in grouped.items()]
    commands.sort(key=lambda command: len(command.calls), reverse=True)
    return {"report": calls, "rows": commands, "titles": _titles(by_session.rows)}


def waste(archive: Archive, cause: str | None, filters: Filters) -> Values:
    """Gather the cases of one cause of waste, the costliest first."""
    cases, by_session = archive.reports([("waste", "cause,case", None), ("waste", "session", None)], **filters)
    rows = [case for case in cases.rows if cause in (None, case["cause"])]
    return {"report": cases, "rows": rows, "titles": _titles(by_session.rows)}


def _titles(sessions: list[Row]) -> dict[str, str | None]:
    return {row["session_id"]: row["title"] for row in sessions}
