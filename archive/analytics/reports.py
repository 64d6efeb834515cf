"""Reports: one kind of row, grouped by any of its dimensions. Every figure comes from the public views."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast
from zoneinfo import ZoneInfo

from ..config import load_settings
from ..errors import UsageError
from ..store import accounts, generations
from ..store.statements import statements
from ..times import now
from ..transcripts.filters import Filters, given, moment, where
from ..zones import zone_name
from . import engine, limits, narrowing
from .engine import Row

SQL = statements(__file__)


class Subject(NamedTuple):
    """A kind of row. A filter that it cannot apply to each row picks whole sessions."""

    dimensions: tuple[str, ...]
    filters: tuple[str, ...]


class Kind(NamedTuple):
    subject: str
    by: str
    headline: str  # The measure that ranks the rows.


PERIODS = ("day", "week", "month", "weekday", "hour")
SUBJECTS = {
    "requests": Subject(("model",), ("model",)),
    "calls": Subject(("tool", "server", "command", "command_line", "failure_kind", "call"), ("tool", "model")),
    "edits": Subject(("tool", "file"), ("tool", "model")),
    "messages": Subject(("model", "author"), ("model", "author")),
    "turns": Subject(("turn",), ()),
    "waste": Subject(("cause", "case", "model"), ("model",)),
    "commits": Subject(("commit", "model"), ("model",)),
    "pull_requests": Subject(("pull_request", "model"), ("model",)),
    "skills": Subject(("skill", "invoked_by", "model"), ("model",)),
    "subagents": Subject(("agent", "model"), ("model",)),
}
REPORTS = {
    "cost": Kind("requests", "day", "cost_usd"),
    "sessions": Kind("requests", "session", "cost_usd"),
    "cache": Kind("requests", "model", "saved_usd"),
    "tools": Kind("calls", "tool", "calls"),
    "mcp": Kind("calls", "server", "calls"),
    "commands": Kind("calls", "command", "failures"),
    "files": Kind("edits", "project,file", "edits"),
    "activity": Kind("messages", "hour", "prompts"),
    "turns": Kind("turns", "turn", "cost_usd"),
    "limits": Kind("requests", "window", "cost_usd"),
    "waste": Kind("waste", "cause", "cost_usd"),
    "commits": Kind("commits", "project,commit", "cost_usd"),
    "pull_requests": Kind("pull_requests", "project,pull_request", "cost_usd"),
    "skills": Kind("skills", "skill", "cost_usd"),
    "subagents": Kind("subagents", "agent", "cost_usd"),
}
_SAME_MEASURES = {"sessions": "cost", "mcp": "tools", "commits": "work", "pull_requests": "work", "subagents": "work"}
_SLOW_REPORTS = ("turns", "waste", "skills")
_OF_SESSIONS = ("project", "branch", "origin", "host", "tag", "session", "logical_session")
_CAVEATS = {
    "unpriced_tokens": "Tokens left out of the cost, as their model or tier has no known price: {:,}{models}.",
    "lower_bound_sessions": "Sessions whose token counts are only a lower bound: {:,}.",
    "missing_usage_sessions": "Sessions left out, as their source gives no token counts: {:,}.",
    "unpriced_cases": "Cases left out of the cost, as their model has no known price: {:,}.",
    "unknown_outcome": "Calls left out of the failure rate, as their source gives no outcome: {:,}.",
    "unconfirmed": "Edits that are counted although their source gives no outcome: {:,}.",
}


class Request(NamedTuple):
    name: str
    by: str | Sequence[str] | None = None
    limit: int | None = None


def reports(root: Path, requests: Sequence[Request], timezone: str | None, filters: Filters) -> list[dict[str, Any]]:
    """Run reports, and return the fields of each `Report` as plain values, so that a command need not load pydantic.

    It opens DuckDB, so the process must hold no archive database open.
    """
    zone = zone_name(root, timezone)
    queries = [_query(root, request, zone, filters) for request in requests]
    missed = _not_understood(root, filters)
    names = {request.name for request in requests}
    is_slow = not names.isdisjoint(_SLOW_REPORTS)
    # The plan's windows depend on all earlier ones.
    part = _part_for(root, queries[0][1]) if is_slow and "limits" not in names else None
    with engine.connect(root, "\n".join(query for query, _ in queries), part=part) as db:
        if is_slow and part is None:  # They scan many tables, and more threads would only queue for SQLite.
            db.execute("SET threads = 1")
        answers = [engine.fetch(db, query, values) for query, values in queries]
    found = []
    for request, (_, values), answer in zip(requests, queries, answers, strict=True):
        if request.name == "limits":
            answer = limits.answer(answer, values, now())
        found.append(_fields(request, zone, answer, missed))
    return found


def _part_for(root: Path, values: dict[str, Any]) -> list[int] | None:
    """List the sessions that a report with these parameters needs, unless they are many."""
    if values.keys().isdisjoint(("sessions", "since", "until")):
        return None
    sessions = None
    if "sessions" in values:
        sessions = [int(session, 16) for session in values["sessions"].split(",") if session]
    return narrowing.part_for(root, sessions, values.get("since"), values.get("until"))


def _not_understood(root: Path, filters: Filters) -> list[str]:
    """Return a caveat if history that the report may cover was not understood. Only its tool is known."""
    with generations.reading(generations.current(root)) as db:
        by_tool = accounts.not_understood(db)
    origin = filters.get("origin")
    amounts = [f"{records:,} of {tool}" for tool, records in by_tool.items() if not origin or origin.lower() == tool]
    if not amounts:
        return []
    return [f"The totals may be low, as some records were not understood: {', '.join(amounts)}."]


def _query(root: Path, request: Request, zone: str, filters: Filters) -> tuple[str, dict[str, Any]]:
    """Build a report's SQL, and the values of its parameters."""
    name = request.name
    if name not in REPORTS:
        raise UsageError(f"There is no report named {name!r}. Choose from: {', '.join(REPORTS)}.")
    if request.limit is not None and request.limit < 1:
        raise UsageError("The limit must be at least 1.")
    kind = REPORTS[name]
    dimensions = _dimensions(request)
    conditions, values = conditions_of(root, kind.subject, ZoneInfo(zone), filters)
    if name == "limits":
        return _limits_query(conditions), values
    if set(dimensions) & {*PERIODS, "commit", "pull_request"}:
        values["zone"] = zone
    if "month" in dimensions:
        values["billing_day"] = load_settings(root).billing_day
    of_sessions = [dimension for dimension in dimensions if dimension in _OF_SESSIONS]
    joins = dict.fromkeys(SQL.get(f"join_{dimension}", SQL["join_sessions"]) for dimension in of_sessions)
    query = SQL["report"].format(
        columns=SQL["columns_since"] if "since" in values else "*",
        rows=SQL[f"rows_{kind.subject}"],
        conditions=" AND ".join([SQL.get(f"only_{name}", "true"), *conditions]),
        dimensions=", ".join(SQL[f"by_{dimension}"] for dimension in dimensions),
        measures=SQL[f"measures_{_SAME_MEASURES.get(name, name)}"].format(flags=SQL["flags"]),
        joins=" ".join(joins),
        order=_order(dimensions, kind.headline),
    )
    return query, values


def _limits_query(conditions: list[str]) -> str:
    of_span = [condition for condition in conditions if condition in (SQL["where_since"], SQL["where_until"])]
    of_rows = [condition for condition in conditions if condition not in of_span]
    return limits.SQL["parts"].format(
        row_conditions=" AND ".join(["true", *of_rows]),
        span_conditions=" AND ".join(["true", *of_span]),
        sums=limits.SQL["sums"],
    )


def _order(dimensions: list[str], headline: str) -> str:
    """Order time forwards, and rank all else. By project and day, each project's days stay together."""
    terms = [SQL.get(f"order_{dimension}", dimension) for dimension in dimensions]
    periods = [position for position, dimension in enumerate(dimensions) if dimension in PERIODS]
    after_last_period = periods[-1] + 1 if periods else 0
    terms.insert(after_last_period, f"{headline} DESC")
    return ", ".join(terms)


def _fields(request: Request, zone: str, answer: list[Row], missed: list[str]) -> dict[str, Any]:
    name = request.name
    kind = REPORTS[name]
    dimensions = _dimensions(request)
    whole, *rows = answer
    columns = [column for column in whole if column not in ("is_overall", "unpriced_models")]
    first_measure = list(whole).index("is_overall")
    shown = _limited(rows, request.limit, dimensions[0])
    return {
        "name": name,
        "by": dimensions,
        "timezone": zone,
        "headline": kind.headline,
        "columns": columns,
        "rows": [{column: row[column] for column in columns} for row in shown],
        "rows_left_out": len(rows) - len(shown),
        "total": {column: whole[column] for column in columns[first_measure:]},
        "caveats": _caveats(whole) + missed,
    }


def _dimensions(request: Request) -> list[str]:
    name = request.name
    by = request.by or REPORTS[name].by
    listed = by if isinstance(by, str) else ",".join(by)
    words = listed.lower().replace(",", " ").split()
    known: tuple[str, ...] = (*PERIODS, *_OF_SESSIONS, *SUBJECTS[REPORTS[name].subject].dimensions)
    if name == "limits":
        known = ("window",)
    if not words or not set(words) <= set(known):
        raise UsageError(f"The {name} report can be grouped by: {', '.join(known)}.")
    if {"call", "case", "turn"}.intersection(words):  # These have some of the other groups' columns.
        words = [word for word in words if word not in ("session", "failure_kind")]
    return list(dict.fromkeys(words))


def conditions_of(root: Path, subject: str, zone: ZoneInfo, filters: Filters) -> tuple[list[str], dict[str, Any]]:
    """Turn filters into SQL conditions, and the values of their parameters."""
    rest = given(filters)
    values = {name: rest.pop(name) for name in ("since", "until", *SUBJECTS[subject].filters) if name in rest}
    for name in values.keys() & {"since", "until"}:
        values[name] = moment(values[name], zone, end_of_day=name == "until")
    has_model = "model" in SUBJECTS[subject].dimensions
    conditions = [SQL["where_caller" if name == "model" and not has_model else f"where_{name}"] for name in values]
    if rest:
        # The sessions that `list` finds, and a marked one's subagents. SQLite is closed again before DuckDB starts.
        with generations.reading(generations.current(root)) as db:
            matching = where(db, "session", cast(Filters, rest), subagents=True)
            values["sessions"] = generations.scalar(db, SQL["matching_sessions"] + matching.sql, matching.values) or ""
        conditions.append(SQL["where_sessions"])
    return conditions, values


def _limited(rows: list[Row], limit: int | None, first: str) -> list[Row]:
    """Keep the top of a ranking, or the latest periods, each of them whole."""
    if limit and first == "window":
        return rows[-limit:]
    if limit is None or first not in ("day", "week", "month"):
        return rows[:limit]
    periods = list(dict.fromkeys(row[first] for row in rows if row[first]))
    latest = set(periods[-limit:])
    return [row for row in rows if row[first] in latest]


def _caveats(total: Row) -> list[str]:
    advice = "Price each of these names with `threadkeep price set NAME --input USD --output USD`"
    models = f" ({total['unpriced_models']}). {advice}" if "unpriced_models" in total else ""
    return [text.format(total[column], models=models) for column, text in _CAVEATS.items() if total.get(column)]
