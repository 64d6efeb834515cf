"""Filters on sessions and messages, shared by search and the session list. Every value is bound."""

import re
from datetime import date, datetime, timedelta
from typing import Any, Literal, NamedTuple, TypedDict

from threadkeep.archive import times
from threadkeep.archive.annotations import marks
from threadkeep.archive.errors import UsageError
from threadkeep.archive.reading.lookup import find_session, root_of
from threadkeep.archive.store.derived import Connection
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
_AGO = re.compile(r"(\d{1,5})([hdw])")
Moment = datetime | date | str


class Filters(TypedDict, total=False):
    """`since` and `until` take a date, a time, or an age such as "7d". Both ends are included."""

    origin: str | None
    project: str | None
    since: Moment | None
    until: Moment | None
    model: str | None
    tool: str | None
    session: str | None
    author: Literal["human", "assistant", "tool", "injected"] | None
    tag: str | None
    starred: bool | None


class Where(NamedTuple):
    sql: str
    values: dict[str, Any]


def where(db: Connection, subject: Literal["message", "session"], filters: Filters) -> Where:
    """Conditions over `sessions AS s`, and for messages also over `copies AS c`."""
    values: dict[str, Any] = {
        name: value for name, value in filters.items() if value is not None and value is not False
    }
    if unknown := values.keys() - Filters.__annotations__.keys():
        raise UsageError(f"There is no filter named {', '.join(sorted(unknown))}.")
    if "session" in values:
        values["session"] = find_session(db, values["session"])
    if "tag" in values:
        values["tag"] = str(sorted(marks.tagged(root_of(db), values["tag"])))
    if "starred" in values:
        values["starred"] = str(sorted(marks.starred(root_of(db))))
    for name in values.keys() & {"since", "until"}:
        values[name] = moment(values[name], end_of_day=name == "until")
    conditions = (SQL.get(f"{subject}_{name}") or SQL[name] for name in values)
    return Where("".join(f" AND ({condition})" for condition in conditions), values)


def moment(value: Moment, *, end_of_day: bool = False) -> int:
    """A date, or a time with no zone, is in the user's own time zone."""
    if isinstance(value, str):
        if ago := _AGO.fullmatch(value):
            return times.now() - int(ago[1]) * {"h": 1, "d": 24, "w": 168}[ago[2]] * 3_600_000_000
        try:
            value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
        except ValueError:
            raise UsageError(f"{value!r} is not a date (2026-03-01), a time, or an age (12h, 7d, 2w).") from None
    if isinstance(value, datetime):
        return times.from_datetime(value.astimezone())
    midnight = datetime(value.year, value.month, value.day) + timedelta(days=end_of_day)
    return times.from_datetime(midnight.astimezone()) - end_of_day
