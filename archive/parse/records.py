"""One record through its parser. Bad input costs that record and nothing more."""

from collections.abc import Iterable, Iterator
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
    return RecordParser(source, state).parse(record)


class RecordParser:
    """Parses the records of one file."""

    def __init__(self, source: Source, state: Any) -> None:
        self._source = source
        self._state = state
        self._is_json = source.layout == "json"
        may_have_new_tables = source.tables or unknown.is_stand_in(source.name)
        self._items = self._items_of_any_table if may_have_new_tables else source.parse

    def parse(self, record: Record) -> list[ParsedRecord]:
        if not self._is_json:
            record.data = record.data.decode("utf-8-sig", "replace").encode()
        try:
            return [(record, [*self._items(record, self._state)])]
        except RECORD_ERRORS as error:
            if not self._is_json:
                return [(record, [bad_record(error)])]
            return list(self._recover(record, error))

    def _items_of_any_table(self, record: Record, state: Any) -> Iterable[Item]:
        return unknown.items_of_new_table(self._source, record) or self._source.parse(record, state)

    def _recover(self, record: Record, error: Exception) -> Iterator[ParsedRecord]:
        if jsontext.is_too_deep(record.data):
            yield record, [Problem(*NESTED_TOO_DEEP)]
        elif _is_strict_json(record.data):
            yield record, [bad_record(error)]
        else:
            is_record = partial(is_record_of, self._source, record.path)
            for offset, found in jsontext.salvage(record.data, is_record):
                part = Record(found or b"", record.offset + offset, record.path)
                if found:
                    yield part, self._parse_mended(part)
                else:
                    yield part, [Problem("bad_json", "Not valid JSON.")]

    def _parse_mended(self, record: Record) -> list[Item]:
        try:
            record.data = jsontext.mend(record.data)
            return list(self._items(record, self._state))
        except RECORD_ERRORS as error:
            return [bad_record(error)]


def _is_strict_json(data: bytes) -> bool:
    try:
        msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return False
    return True
