"""One record through its parser. Bad input costs that record and nothing more."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from ...schemas.records import Item, Problem
from .. import jsontext
from ..sources.contract import Record, Source
from . import unknown
from .framing import NESTED_TOO_DEEP, RECORD_ERRORS
from .heads import is_record_of

ParsedRecord = tuple[Record, list[Item]]


def bad_record(error: Exception) -> Problem:
    # Only msgspec's messages are known to hold no transcript text.
    detail = str(error) if isinstance(error, msgspec.MsgspecError) else type(error).__name__
    return Problem("bad_record", detail)


def misfit_in(items: list[Item]) -> Problem | None:
    """Find a value that is of the wrong type, or nested too deep.

    Parsers pass on what a record holds.
    """
    try:
        for item in items:
            msgspec.msgpack.decode(msgspec.msgpack.encode(item), type=type(item))
    except RecursionError:
        return Problem(*NESTED_TOO_DEEP)
    except (ValueError, OverflowError) as error:
        return bad_record(error)
    return None


def parse_record(source: Source, record: Record, state: Any) -> list[ParsedRecord]:
    """Return each record in these bytes, with its items. A damaged line can hold more than one."""
    if source.layout != "json":
        record.data = record.data.decode("utf-8-sig", "replace").encode()
    try:
        return [(record, _items(source, record, state))]
    except RECORD_ERRORS as error:
        if source.layout != "json":
            return [(record, [bad_record(error)])]
        return list(_recover(source, record, state, error))


def _items(source: Source, record: Record, state: Any) -> list[Item]:
    if source.tables or unknown.is_stand_in(source.name):
        items = unknown.items_of_new_table(source, record)
        if items:
            return items
    return list(source.parse(record, state))


def _recover(source: Source, record: Record, state: Any, error: Exception) -> Iterator[ParsedRecord]:
    if jsontext.is_too_deep(record.data):
        yield record, [Problem(*NESTED_TOO_DEEP)]
    elif _is_strict_json(record.data):
        yield record, [bad_record(error)]
    else:
        is_record = partial(is_record_of, source, record.path)
        for offset, found in jsontext.salvage(record.data, is_record):
            part = Record(found or b"", record.offset + offset, record.path)
            if found:
                yield part, _parse_mended(source, part, state)
            else:
                yield part, [Problem("bad_json", "Not valid JSON.")]


def _is_strict_json(data: bytes) -> bool:
    try:
        msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return False
    return True


def _parse_mended(source: Source, record: Record, state: Any) -> list[Item]:
    try:
        record.data = jsontext.mend(record.data)
        return _items(source, record, state)
    except RECORD_ERRORS as error:
        return [bad_record(error)]
