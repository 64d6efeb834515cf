"""Taking rows out of the index, so that only some versions need be parsed again.

It deletes all that is stored about some ids, and the receipt of every version that spoke of one. The next pass reads
those versions again. That changes nothing else, as a replay never does.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..ids import identity
from . import pages
from .generations import Connection
from .statements import statements

SQL = statements(__file__)


class Scope(NamedTuple):
    ids: set[int]  # Of sessions, and of all else that `mentions` can hold.
    versions: set[int]


def scope_of(index: Connection, ids: Iterable[int], versions: Iterable[int] = ()) -> Scope:
    """Widen the ids to the sessions that share rows with them, and add the versions that speak of any."""
    closed = column(index, SQL["with_relatives"], ids)
    return Scope(closed, column(index, SQL["mentioning"], closed) | set(versions))


def column(index: Connection, query: str, ids: Iterable[int | str]) -> set[int]:
    """Run a query that takes a list as :ids, and return its one column."""
    return {value for (value,) in index.execute(query, {"ids": json.dumps(list(ids))})}


def sessions_in(index: Connection, scope: Scope) -> set[int]:
    return column(index, SQL["sessions"], scope.ids)


def docs_of(index: Connection, scope: Scope) -> list[int]:
    return sorted(column(index, SQL["docs"], scope.ids))


def retract(index: Connection, scope: Scope) -> None:
    values = {"ids": json.dumps(list(scope.ids)), "versions": json.dumps(list(scope.versions))}
    _thin_pages(index, index.execute(SQL["slots"], values).fetchall())
    index.execute(SQL["delete"], values).fetchall()
    for (table,) in index.execute(SQL["tables_of_sessions"]).fetchall():
        index.execute(SQL["delete_of_sessions"].format(table=table), values)
    facts = index.execute(SQL["facts_of_no_session"]).fetchall()
    index.executemany(SQL["delete_fact"], [fact for fact in facts if identity("", *fact) in scope.ids])
    index.execute(SQL["delete_unused_prices"]).fetchall()


def _thin_pages(index: Connection, places: list[tuple[int, int]]) -> None:
    """Empty these slots of these pages. A page that has nothing left goes."""
    slots = defaultdict(set)
    for page, slot in places:
        slots[page].add(slot)
    for page, emptied in slots.items():
        [(data,)] = index.execute(SQL["take_page"], {"page": page}).fetchall()
        kept = pages.slots_in_use(data) - emptied
        if kept:
            index.execute(SQL["put_page"], {"page": page, "data": pages.keeping(data, kept)})
