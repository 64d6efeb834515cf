"""Billing what a tool's running totals hold beyond the requests that are recorded one by one.

Those requests may come from other files, or from rows that the tool has since deleted, so no parser can subtract them.
"""

import json
from collections.abc import Iterable

import msgspec
from msgspec.structs import asdict

from ...schemas import records as r
from ..ids import identity
from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
_LANES = ("input", "cache_read", "cache_write", "output")
_LEAST_COST = 1e-9  # Less is left by rounding.


class _Requests(msgspec.Struct):
    """The sums of one model's requests: a row of the `requests` query."""

    model: str | None
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int
    cost: float


def bill(db: Connection, session: int, family: Iterable[int]) -> None:
    """Bring the session's remainders up to date. `family` are the sessions that share messages with it."""
    for origin, relation, data in db.execute(SQL["totals"], {"session": session}).fetchall():
        totals = msgspec.json.decode(data, type=list[r.Usage])
        by_model = {total.model: total for total in reversed(totals)}
        paid = {total.key: total.reported_cost for total in totals}
        # A declared fork starts its totals at zero. Any other copy of a session brings them along.
        values = {"session": session, "family": json.dumps(list(family)), "with_inherited": relation != "fork"}
        has_requests = False
        for row in db.execute(SQL["requests"], values).fetchall():
            requests = _Requests(*row)
            _subtract(by_model.get(requests.model, totals[0]), requests)
            has_requests = True
        db.execute(SQL["clear"], {"session": session})
        for total in totals:
            db.execute(SQL["name_provider"], {"session": session, "model": total.model, "provider": total.provider})
            # Every request has input, so output alone is only another way of counting reasoning.
            has_tokens = total.input or total.cache_read or total.cache_write or (total.output and not has_requests)
            if not has_tokens:
                total.output = 0
                total.reasoning = None
            # The tool's own cost stays, where the requests do not have it.
            if has_tokens or (paid[total.key] and total.reported_cost == paid[total.key]):
                _add(db, session, identity(origin, "usage", total.key), total)


def _subtract(total: r.Usage, requests: _Requests) -> None:
    for lane in _LANES:
        setattr(total, lane, max(getattr(total, lane) - getattr(requests, lane), 0))
    if total.reasoning:
        total.reasoning = min(max(total.reasoning - requests.reasoning, 0), total.output)
    if total.reported_cost and requests.cost:
        left = round(total.reported_cost - requests.cost, 12)
        total.reported_cost = left if left >= _LEAST_COST else None


def _add(db: Connection, session: int, usage_id: int, total: r.Usage) -> None:
    if total.reported_cost is None:
        total.cost_source = None
    db.execute(SQL["add"], asdict(total) | {"id": usage_id, "session": session})
    if total.model:
        db.execute(SQL["add_model"], {"model": total.model})
