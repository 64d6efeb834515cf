"""Taking forgotten sessions out of the raw bytes.

A version that is theirs alone is dropped. In a shared one their records become spaces, so no offset moves.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from threadkeep.archive.care import spans
from threadkeep.archive.care.spans import Element, Span
from threadkeep.archive.home import load_settings
from threadkeep.archive.ids import identity
from threadkeep.archive.parse.chunks import frames, text_from
from threadkeep.archive.parse.framing import SNIFF_BYTES, Fault, Framer, encoding_of, shape_of, take
from threadkeep.archive.parse.heads import identify, portable
from threadkeep.archive.parse.jsontext import value_end
from threadkeep.archive.parse.records import parse_record
from threadkeep.archive.sources.contract import NoState, Record
from threadkeep.archive.store import blobs, catalog
from threadkeep.archive.store.catalog import Version
from threadkeep.archive.store.derived import Connection, scalar
from threadkeep.archive.store.durable import transaction
from threadkeep.archive.store.markers import Markers
from threadkeep.archive.store.statements import statements
from threadkeep.schemas import records as r

SQL = statements(__file__)
_SHORTEST_TELLING_ID = 8
_END = 1 << 62


class Verdict(NamedTuple):
    drop: bool
    choices: list[list[Span]]  # What to blank, the most thorough first.
    survivors: bytes  # A digest of everything else that the version gives, which must stay as it is.


@dataclass
class _Reading:
    """One version, record by record."""

    names: set[bytes]  # Ids of forgotten sessions.
    records: list[Element] = field(default_factory=list)
    parts: list[Span] = field(default_factory=list)  # Of records that hold other sessions too.
    mentions: list[Span] = field(default_factory=list)  # Records that give no item, but name a forgotten session.
    titles: list[Span] = field(default_factory=list)  # Titles of other sessions, which a transcript may carry.
    inherited_until: int = 0
    in_array: bool = False
    theirs: bool = False  # It holds a forgotten session's own records.
    shared: bool = False
    unread: bool = False  # It holds a record that could not be read, and may be any session's.
    unwanted: int = 0  # Messages that ought to go.
    survivors: Any = field(default_factory=sha256)


class Scrubber:
    def __init__(self, root: Path, source: sqlite3.Connection, index: Connection, forgotten: Markers) -> None:
        self.root, self.db, self.index, self.forgotten = root, source, index, forgotten
        self.cap = load_settings(root).max_record_bytes
        self.names = {name.encode() for session, name in source.execute(SQL["names"]) if session in forgotten.sessions}

    def verdicts(self, holding: set[int], named: set[int]) -> Iterator[tuple[Version, Verdict]]:
        """A `named` version is theirs unless it shows otherwise, and so are the other versions of a file that is."""
        todo, done = [(version, version in named) for version in sorted(holding | named)], set()
        while todo:
            version_id, presumed = todo.pop()
            if version_id in done or not self.db.execute(SQL["exists"], (version_id,)).fetchone():
                continue
            done.add(version_id)
            version = catalog.version(self.db, version_id)
            verdict = self._judge(self._read(version), presumed)
            if verdict.drop:
                todo += [(sibling, True) for (sibling,) in self.db.execute(SQL["siblings"], (version_id,))]
            if verdict.drop or verdict.choices:
                yield version, verdict

    @staticmethod
    def _judge(reading: _Reading, presumed: bool) -> Verdict:
        survivors, until = reading.survivors.digest(), reading.inherited_until
        if not reading.shared and ((reading.theirs and not reading.unread) or (presumed and not reading.theirs)):
            if not until and not reading.titles:
                return Verdict(True, [], survivors)
            if reading.theirs and not reading.in_array:
                return Verdict(False, [list(spans.all_but([(0, until), *reading.titles], _END))], survivors)
        # A parser carries state, so a fork's history is kept from the file's start.
        records = [record._replace(goes=record.goes and record.start >= until) for record in reading.records]
        own = list(spans.with_commas(records)) if reading.in_array else [e[:2] for e in records if e.goes]
        mentions = reading.mentions if reading.theirs and not reading.in_array else []
        choices = [own + reading.parts + [span for span in mentions if span[0] >= until], own + reading.parts, own]
        distinct = [choice for n, choice in enumerate(choices) if choice not in choices[:n]]
        return Verdict(False, distinct if distinct[0] or reading.unwanted else [], survivors)

    def _read(self, version: Version) -> _Reading:
        reading = _Reading(set(self.names))
        source, head = identify(version.path, blobs.read_version(self.root, self.db, version.id), self.cap)
        if source is None:
            return reading
        marked = source.layout == "marked"
        reading.in_array = marked or (source.layout == "json" and shape_of(head.data) == "array")
        # Where a record is a whole chat, one that cannot be read may be anyone's.
        by_chat = reading.in_array or (source.layout == "json" and source.state is NoState)
        state, path = source.state(), portable(version.path)
        for start, end, data in frames(self.root, self.db, version, source, Framer(self.cap), 0):
            if isinstance(data, Fault):
                reading.unread |= by_chat
                reading.records.append(Element(start, end, False, exact=False))
            elif data is not None:
                parsed = parse_record(source, Record(data, start, path), state)
                if marked and data.startswith(b"{") and (length := value_end(data, 0)) > 0:
                    data = data[:length]  # What follows, up to the next mark, is the document's own.
                ends = [record.offset for record, _ in parsed[1:]] + [start + len(data)]
                for (record, items), stop in zip(parsed, ends, strict=False):
                    raw = data[record.offset - start : stop - start]
                    if not self._weigh(reading, source.origin, record.offset, raw, items, end):
                        named = any(name in raw for name in reading.names)
                        reading.mentions += [(record.offset, stop)] if named else []
                        reading.unread |= by_chat and not named and any(type(item) is r.Problem for item in items)
        return reading

    def _weigh(self, reading: _Reading, origin: str, start: int, raw: bytes, items: list[r.Item], end: int) -> bool:
        """Notes whose one record is. False if its items do not say."""
        going, staying, inherited = set[bytes](), set[bytes](), False
        unwanted, wanted = set[str](), set[str]()  # Messages. One record can give the same to several sessions.
        for item in items:
            if isinstance(item, r.Origin | r.Problem):
                origin = item.name if isinstance(item, r.Origin) else origin
                continue
            name = (getattr(item, "session", None) or "").rpartition(r.SCOPE_SEPARATOR)[2].encode()
            if self.forgotten.forgotten_with(origin, item) is None:
                kept: list[r.Item] = [item]
                staying.add(name)
                if not isinstance(item, r.LeafTitle):
                    reading.shared = True
                elif scalar(self.index, SQL["has_message"], (identity(origin, "message", item.key),)):
                    reading.titles.append((start, end))
            else:
                kept = list(self.forgotten.bequeathed(origin, item))
                going.add(name)
                inherited |= bool(kept)
                reading.theirs |= not isinstance(item, r.LeafTitle)
                unwanted |= {item.key} if isinstance(item, r.Message) else set()
            for survivor in kept:
                if isinstance(survivor, r.Message):
                    wanted.add(survivor.key)
                    reading.survivors.update(repr((survivor.session, survivor.key, survivor.blocks)).encode())
                elif isinstance(survivor, r.Usage | r.Fact | r.Spill):
                    reading.survivors.update(repr(survivor).encode())
        reading.unwanted += len(unwanted - wanted)
        reading.names |= {name for name in going if len(name) >= _SHORTEST_TELLING_ID}
        reading.records.append(Element(start, start + len(raw), bool(going and not staying)))
        if inherited:
            reading.inherited_until = end
        elif going and staying:
            reading.parts += spans.inside(raw, start, going - {b""}, staying - {b""})
        return bool(going or staying)

    def apply(self, version: Version, verdict: Verdict) -> None:
        if verdict.drop:
            with transaction(self.db):
                self.db.execute(SQL["drop_ranges"], (version.id,))
                (file,) = self.db.execute(SQL["drop_version"], (version.id,)).fetchone()
                self.db.execute(SQL["drop_member"], (file,))
            return
        for choice in verdict.choices:
            with transaction(self.db):
                self._blank(version, choice)
                after = self._read(version)
                if after.survivors.digest() == verdict.survivors:
                    self.db.execute(SQL["flag"], (bool(after.unwanted and not after.inherited_until), version.id))
                    return
                self.db.rollback()  # Another session would have lost something.
        self.db.execute(SQL["flag"], (True, version.id))

    def _blank(self, version: Version, wanted: list[Span]) -> None:
        first, space = take(blobs.read_version(self.root, self.db, version.id), SNIFF_BYTES), b" "
        if encoding := encoding_of(first):
            encoding, mark = spans.exact_encoding(first, encoding)
            wanted = spans.as_stored(wanted, text_from(self.root, self.db, version, 0), encoding, mark)
            space = " ".encode(encoding)
        wanted, writer, swaps = spans.merged(wanted), blobs.BlobWriter(self.root, self.db), []
        pieces = list(blobs.ranges(self.db, version.id))
        for piece, data in zip(pieces, blobs.read_pieces(self.root, pieces), strict=True):
            if (blanked := spans.blanked(data, piece.offset, wanted, space)) != data:
                swaps.append(piece._asdict() | {"version": version.id, "blanked": writer.add(blanked)})
        blobs.record_blobs(self.db, writer.close())
        self.db.executemany(SQL["swap_piece"], swaps)
