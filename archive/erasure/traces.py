"""What a forgotten session is known by, wherever it turns up: its ids, its titles, its words and its files."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from ...schemas import records as r
from .. import jsontext, sources
from ..ids import identity
from ..lineage import unplaced_prompts
from ..sources.contract import Record, Source
from ..store.generations import Connection, scalar
from ..store.statements import statements
from ..store.tombstones import SortedItems, Tombstones, entry_key, title_digest
from ..texts import strings_in
from .spans import Span

SQL = statements(__file__)
MOST_SEARCHED = 64 << 20  # Bytes of one unreadable stretch. A chat's ids are spread all through it.
SHORTEST_ECHO = 8  # A shorter string may be the same by chance.
# The value of a field that holds an id, or a key, as in a mapping of ids. An id in a message's text is neither.
_ID = re.compile(
    rb'(?i:id|session|node|parent)"\s*:\s*"(?P<value>[\w.:-]{6,80})(?:"|\s*\Z)|"(?P<key>[\w.:-]{6,80})"(?=\s*:\s*\{)'
)
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"(?P<colon>\s*:)?', re.S)


class Traces:
    """Recognises forgotten sessions in files. `learned` gathers new markers, such as a later subagent's id."""

    def __init__(self, markers: Tombstones, source: sqlite3.Connection, index: Connection | None) -> None:
        self.markers = markers
        self.learned = Tombstones()
        self.names = {name.encode() for session, name in source.execute(SQL["names"]) if session in markers.sessions}
        self._index = index

    @cached_property
    def used_assets(self) -> set[int]:
        """The attached files of the sessions that stay."""
        return {asset for (asset,) in self._index.execute(SQL["used_assets"])} if self._index else set()

    def is_kept(self, message: int) -> bool:
        return self._index is not None and scalar(self._index, SQL["has_message"], {"id": message}) is not None

    def sort(self, origin: str, items: list[r.Item], version: int | None) -> SortedItems:
        if version is not None:  # What is stored already is judged as the index was.
            return self.markers.sort(origin, items, version)
        for item in items:
            if type(item) is r.Session and item.parent and item.relation in ("subagent", "compaction"):
                self._learn_subagent(origin, item.session, item.parent)
            elif type(item) is r.Fact and item.kind == "unplaced_prompt":
                self._learn_line(origin, item)
        found = self.markers.sort(origin, items, None, self.is_kept)
        if found.session and not found.inherited:
            for key in {entry_key(item) for item in found.going if type(item) is r.Message}:
                message = identity(found.origin, "message", str(key))
                if message not in self.markers.messages and not self.is_kept(message):
                    self.markers.messages[message] = self.learned.messages[message] = found.session
        return found

    def _learn_subagent(self, origin: str, key: str, parent: str) -> None:
        owner = self.markers.covering(origin, parent)
        session = identity(origin, "session", key)
        if owner and not (self._index and scalar(self._index, SQL["has_session"], {"id": session})):
            self.markers.messages[session] = self.learned.messages[session] = owner

    def _learn_line(self, origin: str, line: r.Fact) -> None:
        """Mark a line of a prompt history that has the words and the time of a forgotten prompt."""
        for marker in unplaced_prompts.markers_that_fit(line) & self.markers.messages.keys():
            for kind in ("session", "message"):
                number = identity(origin, kind, line.key)
                self.markers.messages[number] = self.learned.messages[number] = self.markers.messages[marker]

    def learn_assets(self, assets: dict[int, int]) -> None:
        for asset, session in assets.items():
            if asset not in self.markers.parts and asset not in self.used_assets:
                self.markers.parts[asset] = self.learned.parts[asset] = session

    def learn_openings(self, digests: Iterable[int], session: int) -> None:
        for digest in digests:
            if digest not in self.markers.messages:
                self.markers.messages[digest] = self.learned.messages[digest] = session

    def owns(self, data: bytes, origins: Collection[str] = (), names: Collection[bytes] = ()) -> bool:
        """Whether a field in these bytes holds one of `names`, or a forgotten id of one of `origins` (or of any)."""
        origins = origins or {source.origin for source in sources.registry().values()}
        for word in {found["value"] or found["key"] for found in _ID.finditer(data)}:
            if word in names:
                return True
            key = word.decode()
            for origin in origins:
                if self.markers.covering(origin, key) or identity(origin, "message", key) in self.markers.messages:
                    return True
        return False

    def titles_in(self, data: bytes, offset: int) -> list[Span]:
        return list(strings_where(data, offset, lambda text: title_digest(text) in self.markers.messages))

    def echoes_in(self, record: Record, source: Source, texts: set[int]) -> Iterator[Span]:
        """Find the strings that have one of these hashes, or that name a forgotten attachment."""

        def is_echo(text: str) -> bool:
            assets = assets_in(source, source.origin, [], text.encode("utf-8", "replace"))
            return hash(text) in texts or not assets.isdisjoint(self.markers.parts)

        if texts or source.asset_keys:
            yield from strings_where(record.data, record.offset, is_echo, names_too=bool(source.asset_keys))


def strings_where(data: bytes, offset: int, wanted: Callable[[str], bool], names_too: bool = False) -> Iterator[Span]:
    """Find the insides of the JSON strings that are `wanted`. `data` starts at `offset` in its file."""
    for found in _STRING.finditer(data):
        end = found.start("colon") if found["colon"] else found.end()
        if names_too or not found["colon"]:
            with suppress(ValueError):
                text = jsontext.loads(data[found.start() : end]).encode("utf-8", "replace").decode()
                if text.strip() and wanted(text):
                    yield offset + found.start() + 1, offset + end - 1


def texts_of(items: list[r.Item]) -> set[str]:
    """Collect the words of the messages, and the titles."""
    values: list[object] = [getattr(item, "title", None) for item in items]
    for item in items:
        for block in item.blocks if isinstance(item, r.Message) else ():
            values += [getattr(block, field, None) for field in ("text", "input", "data")]
            values.append(block.name if isinstance(block, r.Attachment) else None)
    return set(strings_in(values))


def is_part_of(going: set[str], staying: set[str], text: str) -> bool:
    """Whether the string went only into texts that go. A document's text and title can be joined from several."""
    if any(text in kept for kept in staying):
        return False
    return text in going or (len(text) >= SHORTEST_ECHO and any(text in whole for whole in going))


def assets_in(source: Source, origin: str, items: list[r.Item], data: bytes) -> set[int]:
    """Collect the attached files that the messages have, or that the bytes name."""
    blocks = (block for item in items if isinstance(item, r.Message) for block in item.blocks)
    keys = {block.asset for block in blocks if isinstance(block, r.Attachment) and block.asset}
    if source.asset_keys:
        keys |= {key.decode() for key in re.findall(source.asset_keys, data)}
    return {identity(origin, "asset", key) for key in keys}
