"""Accounting for every record of a file, so that history which no parser reads is never passed over
in silence.

A record is not understood if it gave no row, is of no kind that its source lists as passed over,
and yet holds token counts or prose.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec

from ...schemas import records as r
from ..ids import identity
from ..sources.contract import Record, Source

# `read` and `not_understood` share out a file's records. The other two count what is named beside
# them.
Verdict = Literal["read", "not_understood", "unknown_type", "not_copied"]
MOST_COUNTS = 64  # For one version of a file. Further kinds are counted together.
MOST_UNKNOWN_EVENTS = 100  # Rows in `events`, for each unknown kind in one version of a file.
OTHER_KINDS = "(other kinds)"
_LONGEST_NAME = 80
_CONTENT = frozenset({r.Message, r.Usage, r.Spill, r.Asset, r.LeafTitle, r.Fact, r.Problem})
_TOKEN_KEY = re.compile(r"tokens(?![a-z])|token_?(?:count|usage)|^usage$", re.I)
_LIMIT_KEY = re.compile(r"max|limit|budget|window", re.I)
_PROSE_KEY = re.compile(r"(?:^|_)(?:text|content|prompt|message|thinking|reasoning|summary|body)$", re.I)
_LETTER = re.compile(r"[^\W\d_]")
# Four words in a row, or a run of a script that is written without spaces.
_SENTENCE = re.compile(r"(?:\b[^\W\d_]++[,.;:!?'’]?\s++){3}[^\W\d_]|[\u0e00-\u0e7f\u3040-\u9fff]{6}")
_TYPE_NAME = re.compile(r"[\w.:/$-]{1,40}", re.ASCII)


class NotCopied(r.PassedOver, gc=False):
    """This record stands for a table that was left in its database, as it may hold login data."""

    rows: int
    bytes: int


class Count(msgspec.Struct, array_like=True):
    records: int = 0
    bytes: int = 0
    # One that these records belong to, and that had given no message just before.
    session: int | None = None


class Ledger(msgspec.Struct, array_like=True):
    """The counts for one version of a file, from its first byte. It is saved with the cursor."""

    # By the tool's version, the verdict and the kind.
    counts: dict[tuple[str, Verdict, str], Count] = {}
    tool_version: str = ""
    last_speaker: str = ""  # The session of the last message.

    def add(self, source: Source, record: Record, items: list[r.Item]) -> list[r.Item]:
        """Count one record.

        Returns its items, less any unknown events of a kind that has too many.
        """
        is_read = False
        has_session = False
        has_link = False
        has_unknown = False
        for item in items:
            if type(item) is r.Message:
                is_read = True
                self.last_speaker = item.session
            elif type(item) in _CONTENT:
                is_read = True
            elif type(item) is r.Link:
                has_link = True
            elif type(item) is r.Session:
                has_session = True
                if item.tool_version and item.tool_version != self.tool_version:
                    self._set_tool_version(_name(item.tool_version))
            elif _is_unknown(source, item):
                has_unknown = True
            elif type(item) in (r.Event, r.PassedOver):
                is_read = True
        if is_read:
            is_missed = False
        elif has_unknown or not (has_link or has_session):
            # Parsers take a link and a session's facts from any record, so those do not make an
            # unknown one read.
            is_missed = _holds_history(source, record.data)
        else:
            # A link is a row, but it cannot hold what a request cost.
            is_missed = not has_session and _holds_token_counts(record.data)
        if is_missed:
            count = self._count("not_understood", _kind_of(source, record, items))
            count.session = self._silent_session(source, items) or count.session
        else:
            count = self.counts.get((self.tool_version, "read", "")) or self._count("read", "")
        count.records += 1
        count.bytes += len(record.data)
        return list(self._with_few_unknown(source, record, items)) if has_unknown else items

    def rows(self, version: int, source: Source) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of `record_counts`."""
        for (tool_version, verdict, kind), count in self.counts.items():
            yield version, source.origin, source.name, tool_version, verdict, kind, *msgspec.structs.astuple(count)

    def _count(self, verdict: Verdict, kind: str) -> Count:
        key = (self.tool_version, verdict, kind)
        count = self.counts.get(key)
        if count is not None:
            return count
        if len(self.counts) >= MOST_COUNTS:
            key = (self.tool_version, verdict, OTHER_KINDS if kind else "")
        if len(self.counts) >= 2 * MOST_COUNTS and key not in self.counts:
            key = ("", verdict, OTHER_KINDS if kind else "")
        return self.counts.setdefault(key, Count())

    def _set_tool_version(self, tool_version: str) -> None:
        # The first version that a file names also wrote the records before.
        if not self.tool_version:
            self.counts = {(tool_version, verdict, kind): count for (_, verdict, kind), count in self.counts.items()}
        self.tool_version = tool_version

    def _silent_session(self, source: Source, items: list[r.Item]) -> int | None:
        for item in items:
            if isinstance(item, r.Session | r.Event | r.Link) and item.session != self.last_speaker:
                return identity(source.origin, "session", item.session)
        return None

    def _with_few_unknown(self, source: Source, record: Record, items: list[r.Item]) -> Iterator[r.Item]:
        for item in items:
            if type(item) is NotCopied:
                count = self._count("not_copied", _name(item.kind))
                count.records += item.rows
                count.bytes += item.bytes
            elif isinstance(item, r.Event | r.PassedOver) and _is_unknown(source, item):
                count = self._count("unknown_type", _name(item.kind))
                count.records += 1
                count.bytes += len(record.data)
                if count.records <= MOST_UNKNOWN_EVENTS:
                    yield item
                # Later entries may name it as their parent.
                elif isinstance(item, r.Event) and item.key:
                    yield r.Link(item.session, item.key, item.parent, item.at)
            else:
                yield item


def _name(value: object) -> str:
    return str(value)[:_LONGEST_NAME].replace("\0", "\ufffd") or "(no name)"


def _is_unknown(source: Source, item: r.Item) -> bool:
    if type(item) is r.Event:
        return item.unknown
    return isinstance(item, r.PassedOver) and str(item.kind) not in source.passed_over


def _kind_of(source: Source, record: Record, items: list[r.Item]) -> str:
    """Name a record's kind: as its parser does, or else by the record's own `type` fields."""
    for item in items:
        if isinstance(item, r.Event | r.PassedOver) and _is_unknown(source, item):
            return _name(item.kind)
    names = []
    for key, value in members_of(_decoded(record.data)):
        if key in ("table", "type", "subtype") and isinstance(value, str) and _TYPE_NAME.fullmatch(value):
            names.append(value)
    return "/".join(names[:2]) or "(no type)"


def _holds_history(source: Source, data: bytes) -> bool:
    """Whether a record holds token counts or prose.

    Bytes that are not plain ASCII text may hold either.
    """
    if source.layout != "json":
        return not data.isascii() or b"\0" in data or _SENTENCE.search(data.decode()) is not None
    return any(_is_token_count(key, value) or _is_prose(key, value) for key, value in members_of(_decoded(data)))


def _holds_token_counts(data: bytes) -> bool:
    # Far quicker than decoding it.
    if data.find(b"oken") < 0 and data.find(b"usage") < 0:
        return False
    return any(_is_token_count(key, value) for key, value in members_of(_decoded(data)))


def _is_token_count(key: str, value: Any) -> bool:
    if not _TOKEN_KEY.search(key) or _LIMIT_KEY.search(key):
        return False
    numbers = value.values() if isinstance(value, dict) else [value]
    return any(type(number) in (int, float) and number > 0 for number in numbers)


def _is_prose(key: str, value: Any) -> bool:
    if not isinstance(value, str):
        return False
    pattern = _LETTER if _PROSE_KEY.search(key) else _SENTENCE
    return pattern.search(value) is not None


def _decoded(data: bytes | str) -> Any:
    """Decode JSON. Anything else stays as it is."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(data)
    return data


def members_of(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each value at any depth with its key, the outermost first.

    JSON inside a string is looked into too.
    """
    level = [("", value)]
    while level:
        deeper: list[tuple[str, Any]] = []
        for key, item in level:
            if isinstance(item, str) and item.startswith(("{", "[")):
                item = _decoded(item)
            yield key, item
            if isinstance(item, dict):
                deeper += item.items()
            elif isinstance(item, list):
                deeper += [(key, element) for element in item]
        level = deeper
