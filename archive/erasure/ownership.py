"""Which bytes of a file belong to forgotten sessions, as the file's own parser tells it."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from itertools import count
from typing import NamedTuple

from ...schemas import records as r
from .. import stalls
from ..ids import identity
from ..jsontext import value_end
from ..parse.content import Content, frames, text_from, up_to
from ..parse.cursors import Cursor
from ..parse.framing import Fault, Framer, shape_of
from ..parse.heads import identify, portable
from ..parse.records import parse_record
from ..sources.contract import NoState, Record, Source
from ..store.tombstones import SortedItems
from . import spans, traces
from .spans import Element, Span
from .traces import Traces

END = 1 << 62
_SHORTEST_TELLING_ID = 8
_MOST_TRIALS = 200  # Each parses the whole record again.
_RECORDS_LOOKED_BACK = 4  # An event that repeats a message's words is written just before it, or after.
_NAMED_BY_FILE = ("cursor",)  # Nothing in these transcripts says which session they are.
_OF_ANY_ORIGIN = ("browser-capture",)  # Only a record that can be read says which.
_BOOKKEEPING = (r.Problem, r.Origin, r.Replay, r.FormerKey, r.PassedOver)


class Unread(NamedTuple):
    """A stretch that gave no record."""

    start: int
    end: int
    is_oversized: bool = False


def _essence(items: list[r.Item]) -> Iterator[object]:
    """Yield what must not change when other records go. Links and places may, as they follow the line before."""
    for item in items:
        if isinstance(item, r.Message):
            yield item.session, item.key, item.blocks
        elif isinstance(item, r.Fact) and item.kind == "expected_file":
            continue
        elif isinstance(item, r.Usage | r.Fact | r.Spill) or (isinstance(item, r.Session) and item.exists):
            yield item


class Survey:
    """Finds which session each record of a file belongs to. With a `cursor`, it reads only what follows that."""

    def __init__(self, known: Traces, content: Content, cap: int, cursor: Cursor | None = None) -> None:
        self._known = known
        self._content = content
        self._names = set(known.names)
        self._own_names: set[bytes] = set()  # Those of them that this file's own records gave.
        self._origins: set[str] = set()
        self._records: list[Element] = []
        self._going: dict[int, int] = {}  # Hashes of message keys, and the end of the record that gave each.
        self._staying: set[int] = set()
        self._going_texts: set[int] = set()
        self._recent: deque[Record] = deque(maxlen=_RECORDS_LOOKED_BACK)
        self._going_assets: dict[int, int] = {}
        self._staying_assets: set[int] = set()
        self._has_title = False
        self._unread: list[Unread] = []
        self._survivors = sha256()
        self.parts: list[Span] = []  # Of records that hold other sessions too.
        self.echoes: list[Span] = []  # Strings, in records that stay, that repeat forgotten words or name their files.
        self.mentions: list[Span] = []  # Records that give no item, but name a forgotten session.
        self.titles: list[Span] = []  # Titles of other sessions, which a transcript may carry.
        self.stray_titles: set[int] = set()  # The ids of messages that it gives a title for, and that no session has.
        self.damaged: list[Span] = []  # Stretches that cannot be read, and bear a forgotten id or title.
        self.inherited_until = 0
        self.unfinished_from = END  # Where a last record that cannot be read yet starts.
        self.openings: list[int] = []  # If its sessions are known only by file name: a digest up to each record.
        self.owner: int | None = None  # A forgotten session whose records it holds.
        self.in_array = False
        self.has_forgotten = False  # It holds a forgotten session's own records.
        self.shared = cursor is not None
        self.has_unread = False  # It holds a record that could not be read, and may be any session's.
        self.has_doubtful = False  # Such a record gives a forgotten id, but may be another session's.
        self._walk(cap, cursor)
        known.learn_assets(
            {asset: owner for asset, owner in self._going_assets.items() if asset not in self._staying_assets}
        )

    @property
    def survivors(self) -> bytes:
        """A digest of all that the file gives of the sessions that stay."""
        return self._survivors.digest()

    @property
    def repeated_until(self) -> int:
        return max([self.inherited_until, *(end for key, end in self._going.items() if key in self._staying)])

    @property
    def has_unwanted(self) -> bool:
        """Whether it holds words of a forgotten session, beyond the history that a fork needs."""
        if self.has_doubtful or self.damaged:
            return True
        return not self.inherited_until and (self._has_title or bool(self._going.keys() - self._staying))

    def is_renamed_copy(self, presumed: bool) -> bool:
        """Whether all of it is the start of a forgotten file. One that bears a forgotten id need only start as that."""
        if not self.openings or self.has_forgotten or self.unfinished_from != END:
            return False
        return self.openings[0 if presumed else -1] in self._known.markers.messages

    def own_records(self, start: int) -> list[Span]:
        records = [record._replace(goes=record.goes and record.start >= start) for record in self._records]
        if self.in_array:
            return list(spans.with_commas(records))
        return [(record.start, record.end) for record in records if record.goes]

    def _walk(self, cap: int, cursor: Cursor | None) -> None:
        content = self._content
        source, head = identify(content.path, content.read(0), cap)
        if source is None:
            self._walk_unrecognised(cap)
            return
        is_json = source.layout == "json"
        self.in_array = source.layout == "marked" or (is_json and shape_of(head.data) == "array")
        saved, state = cursor.resume(source) if cursor else (None, source.state())
        read_until = cursor.offset if cursor and saved else 0
        framer = saved.framer if saved else Framer(cap)
        fault = None
        opening = sha256()
        self._origins.add(source.origin)
        for start, end, data in frames(content, source, framer, read_until):
            stalls.progress()
            if data is None:
                continue
            if fault:
                self._unread.append(fault._replace(end=start))
                fault = None
            if isinstance(data, Fault):
                fault = Unread(start, END, data.kind == "oversized_record")
                self._records.append(Element(start, end, False, exact=False))
            else:
                self._judge_frame(source, Record(data, start, portable(content.path)), state, end)
                if source.layout == "marked" and start == end:  # What is appended may go on with this record.
                    self.unfinished_from = start
                if source.name in _NAMED_BY_FILE:
                    opening.update(data.strip())
                    self.openings.append(identity(source.origin, "opening", opening.hexdigest()))
            read_until = end
        if fault or is_json:
            self._unread.append(fault or Unread(read_until, END))
        self._judge_unread(source, by_chat=self.in_array or (is_json and source.state is NoState))

    def _walk_unrecognised(self, cap: int) -> None:
        last_end = 0
        for start, end, data in Framer(cap).lines(text_from(self._content, 0), 0):
            stalls.progress()
            if isinstance(data, bytes) and self._known.owns(data):
                self.damaged.append((start, min(start + len(data), end)))
            last_end = end
        if self._known.owns(b"".join(text_from(self._content, last_end))):
            self.damaged.append((last_end, END))

    def _judge_frame(self, source: Source, frame: Record, state: object, end: int) -> None:
        start = frame.offset
        data = frame.data
        parsed = parse_record(source, frame, state)
        if source.layout == "marked" and data.startswith(b"{"):
            length = value_end(data, 0)
            if length > 0:
                data = data[:length]  # What follows, up to the next mark, is the document's own.
        stops = [record.offset for record, _ in parsed[1:]] + [start + len(data)]
        for (record, items), stop in zip(parsed, stops, strict=False):
            raw = Record(data[record.offset - start : stop - start], record.offset, frame.path)
            if self._judge(source, raw, items, end):
                continue
            if any(type(item) is r.Problem for item in items):
                self._unread.append(Unread(record.offset, stop))
            elif any(name in raw.data for name in self._names):
                self.mentions.append((record.offset, stop))

    def _judge_unread(self, source: Source, by_chat: bool) -> None:
        """Judge the stretches that cannot be parsed, by the ids in their fields."""
        text = _Stretches(self._content)
        origins = () if source.name in _OF_ANY_ORIGIN else self._origins
        for stretch in self._unread:
            data = b"".join(up_to(text.between(stretch.start, stretch.end), traces.MOST_SEARCHED))
            if not data.strip(b" \t\r\n,[]\0"):
                continue
            if stretch.end == END:
                self.unfinished_from = stretch.start
            if not self._known.owns(data, origins, self._own_names):
                self.has_unread |= by_chat
                self.has_doubtful |= any(name in data for name in self._names)
                self.damaged += self._known.titles_in(data, stretch.start)
            elif stretch.is_oversized:  # It may be a whole chat that only speaks of the forgotten one.
                self.has_doubtful = True
                self.has_unread = True
            else:
                ends_line = stretch.end != END and data.endswith(b"\n")
                self.damaged.append((stretch.start, stretch.end - 1 if ends_line else stretch.end))

    def _judge(self, source: Source, record: Record, items: list[r.Item], end: int) -> bool:
        """Note which session one record belongs to. Returns False if its items do not say."""
        found = self._sort(source, items)
        self._origins.add(found.origin)
        going = found.going
        staying: list[r.Item] = [item for item in found.staying if not isinstance(item, _BOOKKEEPING)]
        said = [item for item in staying if isinstance(item, r.Message)]
        self._records.append(Element(record.offset, record.offset + len(record.data), bool(going and not staying)))
        self._staying.update(hash(message.key) for message in said)
        for essence in _essence(staying + found.inherited):
            self._survivors.update(repr(essence).encode())
        for item in staying:
            if not isinstance(item, r.LeafTitle):
                self.shared = True
            elif self._known.is_kept(identity(found.origin, "message", item.key)):
                self.titles.append((record.offset, end))
            else:
                self.stray_titles.add(identity(found.origin, "message", item.key))
        if said:
            self._staying_assets |= traces.assets_in(source, found.origin, staying, b"" if going else record.data)
        if going:
            self._judge_going(source, record, found, bool(staying), end)
        elif not said and source.layout == "json":
            self.echoes += self._known.echoes_in(record, source, self._going_texts)
            self._recent.append(record)
        return bool(going or staying)

    def _judge_going(self, source: Source, record: Record, found: SortedItems, is_shared: bool, end: int) -> None:
        going = found.going
        keys = (getattr(item, "session", None) or "" for item in going if self._is_own(found.origin, item))
        names = {key.rpartition(r.SCOPE_SEPARATOR)[2].encode() for key in keys if key}
        telling = {name for name in names if len(name) >= _SHORTEST_TELLING_ID and re.search(rb"\d", name)}
        self._names |= telling
        self._own_names |= telling
        self.owner = found.session
        self._going |= {hash(item.key): end for item in going if isinstance(item, r.Message)}
        self._has_title |= not is_shared and any(isinstance(item, r.Session) and item.title for item in going)
        self.has_forgotten |= any(not isinstance(item, r.LeafTitle) for item in going)
        if found.inherited:
            self.inherited_until = end
            return
        assert found.session
        assets = traces.assets_in(source, found.origin, going, b"" if is_shared else record.data)
        self._going_assets |= dict.fromkeys(assets, found.session)
        texts = traces.texts_of(going) - traces.texts_of(found.staying)
        self._going_texts |= {hash(text) for text in texts if len(text) >= traces.SHORTEST_ECHO}
        while self._recent:
            self.echoes += self._known.echoes_in(self._recent.pop(), source, self._going_texts)
        if is_shared:
            cuts = self._cut_out(source, record, names)
            self.parts += [(record.offset + start, record.offset + stop) for start, stop in cuts]
            is_echo: Callable[[str], bool] = texts.__contains__
            if any(isinstance(item, r.Message) and item.role == "document" for item in going):
                is_echo = partial(traces.is_part_of, texts, traces.texts_of(found.staying))
            self.echoes += traces.strings_where(record.data, record.offset, is_echo)

    def _is_own(self, origin: str, item: r.Item) -> bool:
        """Whether its session is forgotten, and not only the message that it replays."""
        session = getattr(item, "session", None)
        return bool(session and self._known.markers.covering(origin, session))

    def _sort(self, source: Source, items: list[r.Item]) -> SortedItems:
        return self._known.sort(source.origin, items, self._content.version)

    def _cut_out(self, source: Source, record: Record, names: set[bytes]) -> Iterator[Span]:
        """Find the parts without which the record gives less of the forgotten session, and as much of the others."""

        def without(blanks: list[Span]) -> SortedItems:
            trial = Record(spans.blanked(record.data, 0, blanks, b" "), record.offset, record.path)
            parsed = parse_record(source, trial, source.state())
            return self._sort(source, [item for _, items in parsed for item in items])

        whole = without([])
        trials = count()

        def can_go(blanks: list[Span]) -> bool:
            rest = without(blanks) if next(trials) < _MOST_TRIALS else whole
            return len(rest.going) < len(whole.going) and [*_essence(rest.staying)] == [*_essence(whole.staying)]

        return spans.inside(record.data, names, can_go)


class _Stretches:
    """Stretches of a file's text, asked for in order, in one reading of it."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self._blocks: Iterator[bytes] | None = None
        self._block = b""
        self._offset = 0

    def between(self, start: int, end: int) -> Iterator[bytes]:
        if self._blocks is None or start < self._offset:
            self._blocks = filter(None, text_from(self._content, start))
            self._block = b""
            self._offset = start
        while True:
            part = self._block[max(start - self._offset, 0) : end - self._offset]
            if part:
                yield part
            if self._offset + len(self._block) >= end:
                return
            self._offset += len(self._block)
            self._block = next(self._blocks, b"")
            if not self._block:
                return
