"""What the parsers of databases share: a row as a record, and the marks in a session's log.

A session that changes is stored as a log. `SAVE` comes before the rows that may still change. Each later change
appends `REWIND` and the rows from there on, so the parser reads them as it would have in the final database.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from ...schemas import records as r
from .common import as_text
from .contract import Head, Record, Row, RowState

SAVE = "save"
REWIND = "rewind"
PASSED_OVER = dict.fromkeys((SAVE, REWIND), "Threadkeep's own mark in the log of a session's rows.")
State = TypeVar("State", bound=RowState)


def stands_alone(_: Row) -> None:
    """The `bearing` of a row that gives the same wherever it comes."""


def is_dump_of(source_name: str) -> Callable[[Head], bool]:
    """Make the detector of a database's source."""
    opening = b'{"source":"%b","table":' % source_name.encode()
    return lambda head: head.data.startswith(opening)


def row_parser(
    parse_row: Callable[[str, Row, Record, State], Iterable[r.Item]],
) -> Callable[[Record, State], Iterable[r.Item]]:
    """Make a source's `parse` of a function that takes a table's name, a row, the record and the state."""

    def parse(record: Record, state: State) -> Iterable[r.Item]:
        line = msgspec.json.decode(record.data)
        if "mark" not in line:
            return parse_row(as_text(line["table"]), line["row"], record, state)
        if line["mark"] == SAVE:
            state.checkpoint = b""
            state.checkpoint = msgspec.msgpack.encode(state)
            return [r.PassedOver(SAVE)]
        if state.checkpoint:
            _rewind(state)
        return [r.PassedOver(REWIND)]

    return parse


def _rewind(state: RowState) -> None:
    saved = msgspec.msgpack.decode(state.checkpoint, type=type(state))
    saved.checkpoint = state.checkpoint
    for name in state.__struct_fields__:
        setattr(state, name, getattr(saved, name))
