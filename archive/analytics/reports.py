"""Reports: one kind of row, grouped by any of its dimensions. Every figure comes from the public views."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast
from zoneinfo import ZoneInfo

from threadkeep.archive.analytics.engine import Row, Run
from threadkeep.archive.analytics.zones import zone_name
from threadkeep.archive.errors import UsageError
from threadkeep.archive.reading.filters import Filters, moment, where
from threadkeep.archive.store import derived
from threadkeep.archive.store.statements import statements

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
    "calls": Subject(("tool", "server", "command", "command_line"), ("tool", "model")),
    "edits": Subject(("tool", "file"), ("tool", "model")),
    "messages": Subject(("model", "author"), ("model", "author")),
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
}
_SAME_MEASURES = {"sessions": "cost", "mcp": "tools", "commands": "tools"}
_OF_SESSIONS = ("project", "branch", "origin", "host", "tag", "session", "logical_session")
_CAVEATS = {
    "unpriced_tokens": "Tokens left out of the cost, as their model has no known price: {:,}{models}.",
    "lower_bound_sessions": "Sessions whose token counts are only a lower bound: {:,}.",
    "missing_usage_sessions": "Sessions left out, as their source gives no token counts: {:,}.",
    "unknown_outcome": "Calls left out of the failure rate, as their source gives no outcome: {:,}.",
    "unconfirmed": "Edits that are counted although their source gives no outcome: {:,}.",
}


def report(
    root: Path, run: Run, name: str, by: str | Sequence[str] | None, timezone: str | None, limit: int | None,
    filters: Filters,
) -> dict[str, Any]:  # fmt: skip
    """The fields of a `Report`. The command line prints them as they are, and so need not load pydantic."""
    if name not in REPORTS:
        raise UsageError(f"There is no report named {name!r}. Choose from: {', '.join(REPORTS)}.")
    if limit is not None and limit < 1:
        raise UsageError("The limit must be at least 1.")
    kind, zone = REPORTS[name], zone_name(root, timezone)
    dimensions = _dimensions(name, by or kind.by)
    conditions, values = _conditions(root, kind.subject, ZoneInfo(zone), filters)
    if set(dimensions) & set(PERIODS):
        values["zone"] = zone
    order = [SQL.get(f"order_{dimension}", dimension) for dimension in dimensions]
    # Time runs forwards, and all else is ranked. By project and day, each project's days stay together.
    is_period = [dimension in PERIODS for dimension in dimensions]
    order.insert(max((n + 1 for n, found in enumerate(is_period) if found), default=0), f"{kind.headline} DESC")
    joins = dict.fromkeys(SQL.get(f"join_{d}", SQL["join_sessions"]) for d in dimensions if d in _OF_SESSIONS)
    query = SQL["report"].format(
        columns=SQL["columns_since"] if "since" in values else "*",
        rows=SQL[f"rows_{kind.subject}"],
        conditions=" AND ".join([SQL.get(f"only_{name}", "true"), *conditions]),
        dimensions=", ".join(SQL[f"by_{dimension}"] for dimension in dimensions),
        measures=SQL[f"measures_{_SAME_MEASURES.get(name, name)}"].format(flags=SQL["flags"]),
        joins=" ".join(joins),
        order=", ".join(order),
    )
    whole, *rows = run(query, values)
    columns = [column for column in whole if column not in ("is_overall", "unpriced_models")]
    first_measure = list(whole).index("is_overall")
    shown = _limited(rows, limit, dimensions[0])
    return {
        "name": name, "by": dimensions, "timezone": zone, "headline": kind.headline, "columns": columns,
        "rows": [{column: row[column] for column in columns} for row in shown], "rows_left_out": len(rows) - len(shown),
        "total": {column: whole[column] for column in columns[first_measure:]}, "caveats": _caveats(whole),
    }  # fmt: skip


def _dimensions(name: str, by: str | Sequence[str]) -> list[str]:
    words = (by if isinstance(by, str) else ",".join(by)).lower().replace(",", " ").split()
    known = (*PERIODS, *_OF_SESSIONS, *SUBJECTS[REPORTS[name].subject].dimensions)
    if not words or not set(words) <= set(known):
        raise UsageError(f"The {name} report can be grouped by: {', '.join(known)}.")
    return list(dict.fromkeys(words))


def _conditions(root: Path, subject: str, zone: ZoneInfo, filters: Filters) -> tuple[list[str], dict[str, Any]]:
    given: dict[str, Any] = {name: value for name, value in filters.items() if value not in (None, False)}
    values = {name: given.pop(name) for name in ("since", "until", *SUBJECTS[subject].filters) if name in given}
    for name in values.keys() & {"since", "until"}:
        values[name] = moment(values[name], end_of_day=name == "until", zone=zone)
    has_model = "model" in SUBJECTS[subject].dimensions
    conditions = [SQL["where_caller" if name == "model" and not has_model else f"where_{name}"] for name in values]
    if given:
        # The same sessions as `list` finds. SQLite is closed again before DuckDB starts.
        with derived.reading(derived.current(root)) as db:
            matching = where(db, "session", cast(Filters, given))
            values["sessions"] = derived.scalar(db, SQL["matching_sessions"] + matching.sql, matching.values) or ""
        conditions.append(SQL["where_sessions"])
    return conditions, values


def _limited(rows: list[Row], limit: int | None, first: str) -> list[Row]:
    """The top of a ranking, or the latest periods, each of them whole."""
    if limit is None or first not in ("day", "week", "month"):
        return rows[:limit]
    latest = set(list(dict.fromkeys(row[first] for row in rows if row[first]))[-limit:])
    return [row for row in rows if row[first] in latest]


def _caveats(total: Row) -> list[str]:
    models = f" ({total.get('unpriced_models')}). Set one with `threadkeep price set`"
    return [text.format(total[column], models=models) for column, text in _CAVEATS.items() if total.get(column)]
