"""Counts and times over the messages that each session owns.

One query, in figures.sql, defines them. Polars runs it over an Arrow batch of many sessions' messages. For a few
messages SQLite runs it instead, as loading Polars would take longer than the rest of a small sync.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
FEW_MESSAGES = 20_000
_ROWS_PER_BATCH = 50_000


class Figures(NamedTuple):
    """Times and spans are microseconds."""

    human: int = 0
    assistant: int = 0
    tool: int = 0
    injected: int = 0
    active: int | None = None
    latency: int | None = None
    model: str | None = None
    last_replies_since: int | None = None


def figures_of(db: Connection, sessions: list[int], messages: int) -> dict[int, Figures]:
    """Work out each session's figures. `messages` is how many the sessions have together."""
    values = {"sessions": json.dumps(sessions)}
    rows: Iterable[tuple[Any, ...]]
    if messages < FEW_MESSAGES:
        rows = db.execute(f"WITH messages AS MATERIALIZED ({SQL['messages']}) SELECT * FROM ({SQL['figures']})", values)
    else:
        rows = _with_polars(iter(db.execute(SQL["messages"], values)))
    figures: dict[int, Figures] = defaultdict(Figures)
    for session, *columns in rows:
        figures[session] = Figures(*columns)
    return figures


def _with_polars(messages: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    import polars as pl
    import pyarrow as pa

    schema = pa.schema({"session": pa.int64(), "sent": pa.int64(), "author": pa.string(), "model": pa.string()})
    batches = []
    while rows := list(islice(messages, _ROWS_PER_BATCH)):
        batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
    frame = pl.DataFrame(pa.Table.from_batches(batches, schema))
    return pl.SQLContext(messages=frame).execute(SQL["figures"], eager=True).rows()
