"""The token counts and costs in Hermes's database, which keeps totals for each session, model and side task."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ....schemas import records as r
from ...times import from_seconds
from .. import common
from ..common import as_count, as_name, as_text
from ..totals import running_totals
from .turns import Tokens, total

Row = dict[str, Any]


class Group(NamedTuple):
    task: str  # Empty for the conversation itself.
    model: str


def totals(session: str, session_row: Row, model_rows: list[Row]) -> Iterator[r.Usage | r.Fact]:
    """Yields the session's totals, split by model. Side tasks, such as writing a title, are outside those totals."""
    groups: dict[Group, list[Row]] = {}
    for row in sorted(model_rows, key=lambda row: from_seconds(row.get("first_seen")) or 0):
        groups.setdefault(Group(as_text(row.get("task")), as_text(row.get("model"))), []).append(row)
    main = [group for group in groups if not group.task] or [Group("", as_text(session_row.get("model")))]
    first, *later = main
    if not later:
        groups[first] = [session_row]
    tokens = {group: _sum(rows) for group, rows in groups.items()}
    # The first model has what the others leave, as a session may be older than the table of models.
    tokens[first] = _sum([session_row]).minus(_sum([row for group in later for row in groups[group]]))
    of_conversation = []
    for group, rows in groups.items():
        if not any(tokens[group]):
            continue
        place = main.index(group) if group in main else "/".join(group)
        at = from_seconds(rows[0].get("first_seen")) or from_seconds(session_row.get("started_at"))
        usage = total(session, place, group.model or None, at, tokens[group])
        providers = {as_name(row.get("billing_provider")) for row in rows}
        if len(providers) == 1:
            usage.provider = providers.pop()
        for row in rows:
            _add_cost(usage, row)
        if group.task:
            yield usage
        else:
            of_conversation.append(usage)
    # A trace of the session has some or all of these requests, each with its time.
    yield from running_totals(sorted(of_conversation, key=lambda usage: usage.key))


def _sum(rows: list[Row]) -> Tokens:
    return Tokens(*(sum(as_count(row.get(column)) for row in rows) for column in Tokens._fields))


def _add_cost(usage: r.Usage, row: Row) -> None:
    cost: float | None
    if row.get("cost_status") == "included":
        cost = 0.0
        status = "included"
    elif cost := common.as_cost(row.get("actual_cost_usd")):
        status = "actual"
    else:
        cost = common.as_cost(row.get("estimated_cost_usd"))
        status = "estimated"
    if cost is not None:
        usage.reported_cost = (usage.reported_cost or 0) + cost
        source = ":".join(filter(None, ("hermes", status, as_name(row.get("cost_source")))))
        usage.cost_source = usage.cost_source or source
