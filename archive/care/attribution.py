"""Whose each record of a stored file is, as its own parser tells it."""

import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

from threadkeep.archive.care import spans
from threadkeep.archive.care.spans import Element, Span
from threadkeep.archive.ids import identity
from threadkeep.archive.parse.chunks import frames
from threadkeep.archive.parse.framing import Fault, Framer, shape_of
from threadkeep.archive.parse.heads import identify, portable
from threadkeep.archive.parse.jsontext import value_end
from threadkeep.archive.parse.records import parse_record
from threadkeep.archive.sources.contract import NoState, Record, Source
from threadkeep.archive.store import blobs
from threadkeep.archive.store.catalog import Version
from threadkeep.archive.store.derived import Connection, scalar
from threadkeep.archive.store.markers import Markers
from threadkeep.archive.store.statements import statements
from threadkeep.schemas import records as r

SQL = statements(__file__)
_SHORTEST_TELLING_ID = 8
_MOST_TRIALS = 200  # Each parses the whole record again.


class _Sorted(NamedTuple):
    """One record's items."""

    going: list[r.Item]
    staying: list[r.Item]
    inherited: list[r.Item]
    origin: str


def _essence(items: list[r.Item]) -> Iterator[object]:
    """What must not change when other records go. Links and places may: they follow the line before."""
    for item in items:
        if isinstance(item, r.Message):
            yield item.session, item.key, item.blocks
        elif isinstance(item, r.Usage | r.Fact | r.Spill) or (isinstance(item, r.Session) and item.exists):
            yield item


class Reading:
    """One version, record by record."""

    def __init__(self, forgotten: Markers, index: Connection, names: set[bytes]) -> None:
        self._forgotten, self._index, self._names = forgotten, index, names
        self._records: list[Element] = []
        self._going: dict[int, int] = {}  # Hashes of message keys, and the end of the record that gave each.
        self._staying: set[int] = set()
        self._has_title = False
        self.parts: list[Span] = []  # Of records that hold other sessions too.
        self.mentions: list[Span] = []  # Records that give no item, but name a forgotten session.
        self.titles: list[Span] = []  # Titles of other sessions, which a transcript may carry.
        self.inherited_until = 0
        self.in_array = False
        self.theirs = False  # It holds a forgotten session's own records.
        self.shared = False
        self.unread = False  # It holds a record that could not be read, and may be any session's.
        self.survivors = sha256()

    @property
    def repeated_until(self) -> int:
        return max([self.inherited_until, *(end for key, end in self._going.items() if key in self._staying)])

    @property
    def has_unwanted(self) -> bool:
        """Whether it holds words of a forgotten session, beyond the history that a fork needs."""
        return not self.inherited_until and (self._has_title or bool(self._going.keys() - self._staying))

    def own_records(self, start: int) -> list[Span]:
        records = [record._replace(goes=record.goes and record.start >= start) for record in self._records]
        return list(spans.with_commas(records)) if self.in_array else [record[:2] for record in records if record.goes]

    def of(self, root: Path, db: sqlite3.Connection, version: Version, cap: int) -> Self:
        source, head = identify(version.path, blobs.read_version(root, db, version.id), cap)
        if source is None:
            return self
        marked, is_json = source.layout == "marked", source.layout == "json"
        self.in_array = marked or (is_json and shape_of(head.data) == "array")
        by_chat = self.in_array or (is_json and source.state is NoState)
        state, path = source.state(), portable(version.path)
        for start, end, data in frames(root, db, version, source, Framer(cap), 0):
            if isinstance(data, Fault):
                self.unread |= by_chat
                self._records.append(Element(start, end, False, exact=False))
            elif data is not None:
                parsed = parse_record(source, Record(data, start, path), state)
                if marked and data.startswith(b"{") and (length := value_end(data, 0)) > 0:
                    data = data[:length]  # What follows, up to the next mark, is the document's own.
                ends = [record.offset for record, _ in parsed[1:]] + [start + len(data)]
                for (record, items), stop in zip(parsed, ends, strict=False):
                    raw = Record(data[record.offset - start : stop - start], record.offset, path)
                    if self._weigh(source, raw, items, end):
                        continue
                    if any(name in raw.data for name in self._names):
                        self.mentions.append((record.offset, stop))
                    else:
                        self.unread |= by_chat and any(type(item) is r.Problem for item in items)
        return self

    def _sort(self, origin: str, items: list[r.Item]) -> _Sorted:
        going, staying, inherited = list[r.Item](), list[r.Item](), list[r.Item]()
        for item in items:
            if isinstance(item, r.Origin):
                origin = item.name
            elif self._forgotten.forgotten_with(origin, item) is not None:
                going.append(item)
                inherited += self._forgotten.bequeathed(origin, item)
            elif not isinstance(item, r.Problem):
                staying.append(item)
        return _Sorted(going, staying, inherited, origin)

    def _weigh(self, source: Source, record: Record, items: list[r.Item], end: int) -> bool:
        """Notes whose one record is. False if its items do not say."""
        going, staying, inherited, origin = self._sort(source.origin, items)
        keys = (getattr(item, "session", None) or "" for item in going)
        names = {key.rpartition(r.SCOPE_SEPARATOR)[2].encode() for key in keys if key}
        self._names |= {name for name in names if len(name) >= _SHORTEST_TELLING_ID}
        self._records.append(Element(record.offset, record.offset + len(record.data), bool(going and not staying)))
        self._going |= {hash(item.key): end for item in going if isinstance(item, r.Message)}
        self._staying |= {hash(item.key) for item in staying if isinstance(item, r.Message)}
        self._has_title |= not staying and any(isinstance(item, r.Session) and item.title for item in going)
        self.theirs |= any(not isinstance(item, r.LeafTitle) for item in going)
        for essence in _essence(staying + inherited):
            self.survivors.update(repr(essence).encode())
        for item in staying:
            if not isinstance(item, r.LeafTitle):
                self.shared = True
            elif scalar(self._index, SQL["has_message"], (identity(origin, "message", item.key),)):
                self.titles.append((record.offset, end))
        if inherited:
            self.inherited_until = end
        elif going and staying:
            self.parts += [(record.offset + a, record.offset + b) for a, b in self._cut_out(source, record, names)]
        return bool(going or staying)

    def _cut_out(self, source: Source, record: Record, names: set[bytes]) -> Iterator[Span]:
        """A part can go if the record then gives less of the forgotten session, and as much of the others."""

        def without(blanks: list[Span]) -> _Sorted:
            trial = Record(spans.blanked(record.data, 0, blanks, b" "), record.offset, record.path)
            parsed = parse_record(source, trial, source.state())
            return self._sort(source.origin, [item for _, items in parsed for item in items])

        whole, trials = without([]), count()

        def can_go(blanks: list[Span]) -> bool:
            rest = without(blanks) if next(trials) < _MOST_TRIALS else whole
            return len(rest.going) < len(whole.going) and [*_essence(rest.staying)] == [*_essence(whole.staying)]

        return spans.inside(record.data, names, can_go)
