"""Counts and times over the messages that each session owns.

One query, in figures.sql, defines them. Polars runs it over an Arrow batch of many sessions' messages. For fewer
messages SQLite runs it instead: Polars is twice as quick, but takes a tenth of a second and 100 MB to load.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec import Struct

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
FEW_MESSAGES = 80_000
_ROWS_PER_BATCH = 50_000
_AUTHORS = ("human", "assistant", "tool", "injected")
_Row = tuple[int, str, str, int]  # A session, the kind of figure, what it is of, and its value.


class Figures(Struct, array_like=True):
    """Those of an append can be added to them. Times and spans are microseconds."""

    messages: dict[str, int] = {}  # By author.
    replies: dict[str, int] = {}  # By model.
    last_sent: dict[str, int] = {}  # By author.
    active: int | None = None
    waits: list[int] = []

    def add(self, kind: str, name: str, value: int) -> None:
        if kind == "wait":
            self.waits.append(value)
        elif kind == "active":
            self.active = (self.active or 0) + value
        elif kind == "last_sent":
            self.last_sent[name] = value
        else:
            counts = self.messages if kind == "messages" else self.replies
            counts[name] = counts.get(name, 0) + value

    def columns(self) -> dict[str, Any]:
        """Return the columns of `profiles`. Of models with as many replies, the first by name is the main one."""
        counts = {author: self.messages.get(author, 0) for author in _AUTHORS}
        model = min(self.replies, key=lambda name: (-self.replies[name], name), default=None)
        latency = sorted(self.waits)[(len(self.waits) - 1) // 2] if self.waits else None
        return counts | {"active": self.active, "latency": latency, "model": model}


def figures_of(db: Connection, sessions: list[int], messages: int) -> dict[int, Figures]:
    """Work out each session's figures. `messages` is how many the sessions have together."""
    values = {"sessions": json.dumps(sessions)}
    if messages < FEW_MESSAGES:
        rows = _with_sqlite(db, SQL["messages"], values)
    else:
        rows = _with_polars(iter(db.execute(SQL["messages"], values)))
    figures: dict[int, Figures] = defaultdict(Figures)
    for session, kind, name, value in rows:
        figures[session].add(kind, name, value)
    return figures


def add_appended(db: Connection, session: int, figures: Figures, after_doc: int) -> bool:
    """Add the messages after this doc. Returns False, and adds none, if one is not later than all before."""
    values = {"session": session, "after_doc": after_doc, "last_sent": json.dumps(figures.last_sent)}
    earliest = scalar(db, SQL["earliest_appended"], values)
    if earliest is not None and earliest <= max(figures.last_sent.values(), default=0):
        return False
    for _, kind, name, value in _with_sqlite(db, SQL["appended_messages"], values):
        figures.add(kind, name, value)
    return True


def _with_sqlite(db: Connection, messages: str, values: dict[str, Any]) -> list[_Row]:
    query = f"WITH messages AS MATERIALIZED ({messages}) SELECT * FROM ({SQL['figures']})"
    return db.execute(query, values).fetchall()


def _with_polars(messages: Iterable[tuple[Any, ...]]) -> list[_Row]:
    import polars as pl
    import pyarrow as pa

    from ..store.staging import batch_of

    number = pa.int64()
    schema = pa.schema(
        {"session": number, "sent": number, "author": pa.string(), "model": pa.string(), "is_new": number}
    )
    batches = []
    while rows := list(islice(messages, _ROWS_PER_BATCH)):
        batches.append(batch_of(rows, schema))
    frame = pl.DataFrame(pa.Table.from_batches(batches, schema))
    return pl.SQLContext(messages=frame).execute(SQL["figures"], eager=True).rows()
