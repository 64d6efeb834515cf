"""The digest: a few reports over one span of time, put together."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ..errors import UsageError
from ..store.statements import statements
from ..times import EPOCH, MICROSECOND, now
from ..transcripts.filters import Filters, moment
from ..zones import zone_name
from . import engine, reports
from .engine import Row
from .reports import Request

SQL = statements(__file__)
_DAYS = 7
_MOST_FAILING_COMMANDS = 5
_REQUESTS = (
    Request("cost", "day"),
    Request("cost", "project"),
    Request("cost", "project,logical_session"),
    Request("turns", "day,project,logical_session"),
    Request("waste"),
    Request("commands"),
)


def digest(root: Path, timezone: str | None, filters: Filters) -> dict[str, Any]:
    """Return the fields of a `Digest`. With no `since`, it covers the seven days that end with `until`, or today.

    It opens DuckDB, so the process must hold no archive database open.
    """
    zone = ZoneInfo(zone_name(root, timezone))
    since, until = _span(filters, zone)
    filters = filters | {"since": since, "until": until}
    by_day, by_project, by_session, turns, waste, commands = reports.reports(root, _REQUESTS, zone.key, filters)
    conditions, values = reports.conditions_of(root, "calls", zone, filters)
    made = engine.rows(root, SQL["made"].format(conditions=" AND ".join(conditions)), values)
    failing = [row for row in commands["rows"] if row["failures"] and row["command"]]
    return {
        "since": since,
        "until": until,
        "timezone": zone.key,
        "prompts": turns["total"]["prompts"],
        "cost_usd": by_day["total"]["cost_usd"],
        "is_lower_bound": bool(by_day["caveats"]),
        "days": _days(since.date(), until.date(), by_day["rows"], turns["rows"]),
        "projects": _projects(by_project["rows"], by_session["rows"], turns["rows"], made),
        "waste": [_picked(row, "cause", "advice", "session_count", "cost_usd") for row in waste["rows"]],
        "failing_commands": [_picked(row, "command", "calls", "failures") for row in failing[:_MOST_FAILING_COMMANDS]],
        "interruptions": turns["total"]["interrupted"],
        "corrections": turns["total"]["corrections"],
        "caveats": by_day["caveats"],
    }


def figures_only(fields: dict[str, Any]) -> list[Row]:
    """Return a digest as rows of numbers, for places that must get nothing from a transcript.

    Titles, commit subjects, commands and the names of projects and models all come from transcripts.
    """
    made = [ref["kind"] for project in fields["projects"] for ref in project["made"]]
    figures = [
        ("all", fields["prompts"], "prompts", fields["cost_usd"]),
        *((day["day"].isoformat(), day["prompts"], "prompts", day["cost_usd"]) for day in fields["days"]),
        ("worked on", len(fields["projects"]), "projects", None),
        ("made", made.count("commit"), "commits", None),
        ("opened", made.count("pull_request"), "pull requests", None),
        ("interrupted", fields["interruptions"], "turns", None),
        *((f"waste: {row['cause']}", row["session_count"], "sessions", row["cost_usd"]) for row in fields["waste"]),
    ]
    return [
        {"what": what, "count": count, "of": unit, "USD": "" if cost is None else round(cost, 2)}
        for what, count, unit, cost in figures
    ]


def _span(filters: Filters, zone: ZoneInfo) -> tuple[datetime, datetime]:
    def local(time: int) -> datetime:
        if not 0 <= time <= now() + 366 * 86_400_000_000:
            raise UsageError("A digest can cover only times between 1970 and a year from now.")
        return (EPOCH + time * MICROSECOND).astimezone(zone)

    until = local(moment(filters.get("until") or "today", zone, end_of_day=True))
    since = local(moment(filters.get("since") or until.date() - timedelta(_DAYS - 1), zone))
    if since > until:
        raise UsageError("The digest's span ends before it starts.")
    return since, until


def _picked(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names}


def _prompts_by(column: str, turns: list[Row]) -> dict[Any, int]:
    prompts: dict[Any, int] = defaultdict(int)
    for row in turns:
        prompts[row[column]] += row["prompts"]
    return prompts


def _days(first: date, last: date, costs: list[Row], turns: list[Row]) -> list[Row]:
    cost_of = {row["day"]: row["cost_usd"] for row in costs}
    prompts = _prompts_by("day", turns)
    days = (first + timedelta(number) for number in range((last - first).days + 1))
    return [{"day": day, "prompts": prompts[day], "cost_usd": cost_of.get(day, 0)} for day in days]


def _projects(totals: list[Row], costs: list[Row], turns: list[Row], made: list[Row]) -> list[Row]:
    """List the projects, costliest first. A session that got no answer has prompts, but no row of costs."""
    cost_of = {row["project"]: row["cost_usd"] for row in totals}
    prompts = _prompts_by("project", turns)
    sessions: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for row in [*costs, *({**row, "cost_usd": None} for row in turns)]:
        session = {"session_id": row["logical_session_id"], "title": row["logical_title"], "cost_usd": row["cost_usd"]}
        if session["session_id"]:
            sessions[row["project"]].setdefault(session["session_id"], session)
    return [
        {
            "project": project,
            "prompts": prompts[project],
            "cost_usd": cost_of.get(project),
            "sessions": list(sessions[project].values()),
            "made": [_picked(row, "kind", "ref", "subject", "session_id") for row in made if row["project"] == project],
        }
        for project in dict.fromkeys([*cost_of, *prompts])
    ]
