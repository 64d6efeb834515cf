"""Filters on sessions and messages, shared by search and the session list. Every value is bound."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple, TypedDict, get_args
from unicodedata import normalize

from .. import times
from ..annotations import marks
from ..errors import UsageError
from ..store.generations import Connection, scalar
from ..store.lookup import find_session, root_of
from ..store.statements import statements
from ..zones import chosen_zone

SQL = statements(__file__)
_AGO = re.compile(r"(\d{1,5})([hdw])")
_DAYS_AGO = {"today": 0, "yesterday": 1}
Moment = datetime | date | str
Author = Literal["human", "assistant", "tool", "injected", "note"]
# These name sessions. A search within them also covers what they inherit, and their subagents.
SCOPES = ("session", "tag", "starred", "collection")


class Filters(TypedDict, total=False):
    """`since` and `until` take a date, a time, or an age such as "7d". Both ends are included."""

    origin: str | None
    project: str | None
    since: Moment | None
    until: Moment | None
    model: str | None
    tool: str | None
    session: str | None
    author: Author | None
    tag: str | None
    starred: bool | None
    collection: str | None
    host: str | None
    failed: bool | None


class Where(NamedTuple):
    sql: str
    values: dict[str, Any]


def given(filters: Filters) -> dict[str, Any]:
    """The filters that are set."""
    values: dict[str, Any] = {name: value for name, value in filters.items() if value not in (None, False)}
    if unknown := values.keys() - Filters.__annotations__.keys():
        raise UsageError(f"There is no filter named {', '.join(sorted(unknown))}.")
    if values.get("author", "human") not in get_args(Author):
        raise UsageError(f"The author is one of {', '.join(get_args(Author))}.")
    return {name: v.encode("utf-8", "replace").decode() if isinstance(v, str) else v for name, v in values.items()}


def check_window(limit: int, offset: int) -> None:
    if not (0 <= limit < 1 << 40 and 0 <= offset < 1 << 40):
        raise UsageError("A limit and an offset count rows: they cannot be negative, or past a trillion.")


def where(
    db: Connection, subject: Literal["message", "session"], filters: Filters, *, subagents: bool = False
) -> Where:
    """Conditions over `sessions AS s`, and for messages also over `copies AS c`.

    With `subagents`, a tag, a star or a collection also lets through the sessions that worked for a marked one.
    """
    conditions, values = [], {}
    for name, value in given(filters).items():
        condition = SQL.get(f"{subject}_{name}") or SQL.get(name)
        if name in ("since", "until"):
            value = moment(value, chosen_zone(root_of(db)), end_of_day=name == "until")
        elif name == "project":
            value = _projects_named(db, value)
        elif name in SCOPES or (subject, name, value) == ("session", "author", "note"):
            named = {find_session(db, value)} if name == "session" else marks.sessions_with(root_of(db), name, value)
            value = _as_json(named)
            if subject == "message":
                values[f"{name}_uncopied"] = _as_json(_uncopied_history(db, value))
                values[f"{name}_team"] = scalar(db, SQL["with_subagents"], (value,))
            elif subagents and name in SCOPES:
                value = scalar(db, SQL["with_subagents"], (value,))
            condition = (condition if name == "session" else None) or SQL[f"{subject}_among"]
        conditions.append(f" AND ({str(condition).format(name=name)})")
        values[name] = value
    return Where("".join(conditions), values)


def _as_json(numbers: Iterable[int]) -> str:
    return str(sorted(numbers))


def folded(project: str) -> str:
    """SQLite folds the case of ASCII alone, and macOS may spell a folder's accents in either Unicode form."""
    return normalize("NFC", project).casefold()


def _projects_named(db: Connection, name: str) -> str:
    import json

    return json.dumps([project for (project,) in db.execute(SQL["projects"]) if folded(project) == folded(name)])


def _uncopied_history(db: Connection, sessions: str) -> set[int]:
    """The messages of those forks whose files only point at the history that they continue."""
    from .outline import outline  # A search without such a filter starts sooner without it.

    found: set[int] = set()
    for (fork,) in db.execute(SQL["continuations"], (sessions,)).fetchall():
        found.update(outline(db, fork).order)
    return found


def moment(value: Moment, zone: tzinfo | None, *, end_of_day: bool = False) -> int:
    """A date, or a time with no zone, is in `zone`; None is this machine's."""
    try:
        if isinstance(value, str):
            if ago := _AGO.fullmatch(value):
                return times.now() - int(ago[1]) * {"h": 1, "d": 24, "w": 168}[ago[2]] * 3_600_000_000
            if value in _DAYS_AGO:
                value = datetime.now(zone).date() - timedelta(_DAYS_AGO[value])
            else:
                value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
    except ValueError:
        raise UsageError(f"{value!r} is not a date (2026-03-01), a time, or an age (12h, 7d, 2w).") from None
    whole_day = end_of_day and not isinstance(value, datetime)
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    if value.tzinfo or not 1970 < value.year < 3000:  # Some platforms know no zone for years so far off.
        return times.from_datetime(value)
    return times.from_datetime((value + timedelta(whole_day)).replace(tzinfo=zone).astimezone()) - whole_day
