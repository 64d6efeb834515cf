"""Turning a parser's items into the rows of a staging package."""

import json
from collections.abc import Callable
from hashlib import sha256
from typing import Any
from unicodedata import is_normalized, normalize

import msgspec

from ...schemas import records as r
from ...schemas.arrow import PACKAGE
from ..ids import digest63, identity
from ..sources.contract import Record, Source
from ..store import pages
from ..store.tombstones import Tombstones
from ..texts import flattened
from .cursors import Cursor, Tails

ROOT_ID = 0
_MOST_TAILS = 64
_PREVIEW, _DETAIL = 80, 2000
_TEXT_FIELDS = ("title", "cwd", "branch", "repository_url", "agent", "relation", "started_at", "tool_version")
_ID_FIELDS = {"cwd_of": "session", "parent": "session", "spawned_by": "call", "base": "message", "leaf": "message"}


def _sql_text(text: str | None) -> str | None:
    """SQL text functions stop at NUL."""
    return text and text.replace("\0", "\ufffd")


def _canonical(value: Any) -> Any:
    if isinstance(value, str):
        return normalize("NFC", value)
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    return [_canonical(item) for item in value] if isinstance(value, list | tuple) else value


def _encode(blocks: list[r.Block]) -> bytes:
    try:
        return pages.encode_body(blocks)
    except OverflowError:  # An integer past 64 bits in a tool's input.
        for block in blocks:
            if isinstance(block, r.ToolCall):
                block.input = json.dumps(block.input, ensure_ascii=False)
        return pages.encode_body(blocks)


class Rows:
    """One package in the making."""

    def __init__(self, forgotten: Tombstones | None = None) -> None:
        self.tables: dict[str, list[tuple[Any, ...]]] = {name: [] for name in PACKAGE}
        self._forgotten = forgotten if forgotten and forgotten.sessions else None
        self._entries, self._copies = self.tables["entries"], self.tables["copies"]
        self._attributes: dict[tuple[int, str], tuple[int, int, int, str]] = {}
        self._problems: list[r.Problem] = []
        self._page: list[msgspec.Raw] = []
        self._page_bytes = self._records = 0
        self._handlers: dict[type, Callable[[Any], None]] = {
            r.Message: self._message,
            r.Usage: self._usage,
            r.Link: self._link,
            r.Event: self._event,
            r.Session: self._session,
            r.Spill: self._spill,
            r.Asset: self._asset,
            r.LeafTitle: self._leaf_title,
            r.Fact: self._fact,
            r.Origin: self._switch_origin,
            r.Problem: self._problem,
            r.FormerKey: self._former_key,
            r.Replay: lambda _: None,
            r.PassedOver: lambda _: None,
        }

    def __len__(self) -> int:
        """About how many rows its longest table has."""
        return len(self._entries) + self._records

    def begin_file(self, cursor: Cursor, source: Source, tails: Tails) -> None:
        self._version = cursor.version
        self._repeated = cursor.repeated
        self._source = source
        self._tails = tails
        self._origin = source.origin
        self._session_ids: dict[str, int] = {}
        self._declared: set[int] = set()
        self._last: tuple[str | None, int] = (None, 0)

    def add(self, record: Record, size: int, items: list[r.Item]) -> list[r.Problem]:
        """`size` is the record's length in the file. Returns its problems."""
        self._record = record
        self._size = size
        self._records += 1
        self._problems = []
        # What an earlier version of the file said too is no newer for being said again.
        number = 0 if record.offset + size <= self._repeated else self._version.number
        self._order = number << 40 | record.offset
        try:
            for item in self._remembered(self._forgotten, items) if self._forgotten else items:
                self._handlers[type(item)](item)
        finally:
            if self._origin != self._source.origin:
                self._switch_origin(r.Origin(self._source.origin))
        return self._problems

    def problem(self, version: int, offset: int | None, kind: str, detail: str) -> None:
        self._records += 1
        self.tables["problems"].append((version, offset, kind, _sql_text(detail[:_DETAIL])))

    def finish(self) -> dict[str, list[tuple[Any, ...]]]:
        self._close_page()
        self.tables["attributes"] = [(*key, *value) for key, value in self._attributes.items()]
        return self.tables

    def _remembered(self, forgotten: Tombstones, items: list[r.Item]) -> list[r.Item]:
        found = forgotten.sort(self._origin, items, self._version.id)
        if found.session and found.session not in self._declared:
            self._declared.add(found.session)
            # This row is what has its raw bytes removed, at the end of the pass.
            self.tables["session_files"].append((found.session, self._version.id))
        return found.staying + found.inherited

    def _switch_origin(self, origin: r.Origin) -> None:
        self._origin, self._session_ids, self._last = origin.name, {}, (None, 0)

    def _session_id(self, key: str) -> int:
        if (found := self._session_ids.get(key)) is None:
            found = self._session_ids[key] = identity(self._origin, "session", key)
        return found

    def _declare(self, key: str) -> int:
        session = self._session_id(key)
        if session not in self._declared:
            self.tables["sessions"].append((session, self._origin, key.rpartition(r.SCOPE_SEPARATOR)[2]))
            self.tables["session_files"].append((session, self._version.id))
            self._declared.add(session)
        return session

    def _message_id(self, key: str) -> int:
        return self._last[1] if key == self._last[0] else identity(self._origin, "message", key)

    def _enter(self, session: int, key: str, parent: str | None, at: int | None, glued: bool, depth: int) -> int:
        parent_id = None if parent is None else self._message_id(parent) if parent else ROOT_ID
        entry = identity(self._origin, "message", key)
        previous, position, clock = self._tails.pop(session, (None, 0, 0))
        self._tails[session] = (entry, position + 1, at if at and at > clock else clock)
        if len(self._tails) > _MOST_TAILS:
            del self._tails[next(iter(self._tails))]
        self._entries.append((session, entry, parent_id, previous, position, at, glued, depth))
        self._last = (key, entry)
        return entry

    def _link(self, link: r.Link) -> None:
        self._enter(self._declare(link.session), link.key, link.parent, link.at, link.glued, 0)

    def _message(self, m: r.Message) -> None:
        session = self._declare(m.session)
        message = self._enter(session, m.key, m.parent, m.at, m.glued, m.depth)
        for block in m.blocks:
            if type(block) is r.Attachment:
                self._attachment(message, block)
            elif type(block) is r.ToolCall:
                block.input = flattened(block.input)
        richness = self._copy(message, session, m.blocks, m.revision, m.at, m.role, m.author, m.model)
        for block in m.blocks:
            if type(block) is r.ToolCall:
                call = identity(self._origin, "call", block.key)
                row = (call, message, session, richness, m.at, block.name, _sql_text(block.command), block.path)
                self.tables["calls"].append(row)
            elif type(block) is r.ToolResult:
                self._result(message, richness, m.at, block)

    def _copy(
        self,
        message: int,
        session: int,
        blocks: list[r.Block],
        revision: int | None,
        at: int | None,
        role: str | None,
        author: str | None,
        model: str | None,
    ) -> int:
        body = hashed = _encode(blocks)
        if not is_normalized("NFC", body.decode("utf-8", "ignore")):
            hashed = pages.encode_body(_canonical(msgspec.msgpack.decode(body)))
        prose = [block.text for block in blocks if type(block) is r.Text]
        page = slot = None
        if len(blocks) > 1 or len(blocks) > len(prose):
            page, slot = len(self.tables["pages"]), len(self._page)
            self._page.append(msgspec.Raw(body))
            self._page_bytes += len(body)
            if self._page_bytes >= pages.PAGE_BYTES:
                self._close_page()
        # A subagent's replay of a human's prompt looks injected, so the human copy counts as richer.
        richness = len(hashed) + bool(model) + (author == "human")
        if revision and self._source.revisions_replace:
            richness, hashed = richness + (revision << 32), b"%d\0%b" % (revision, hashed)
        self._copies.append(
            (
                message,
                digest63(f"{role}\0{author}\0{model}\0".encode() + hashed),
                session,
                richness,
                self._order if revision is None else revision,
                at,
                role,
                author,
                model,
                page,
                slot,
                _sql_text("\n\n".join(prose)) if prose else None,
            )
        )
        return richness

    def _close_page(self) -> None:
        if self._page:
            self.tables["pages"].append((pages.pack(self._page),))
            self._page, self._page_bytes = [], 0

    def _result(self, message: int, richness: int, at: int | None, block: r.ToolResult) -> None:
        child = self._session_id(block.child) if block.child else None
        preview = _sql_text(block.text[: _PREVIEW * 4 if block.is_error else _PREVIEW])
        call = identity(self._origin, "call", block.key)
        row = (call, message, richness, at, block.is_error, block.exit_code, block.refused, child, preview)
        self.tables["results"].append(row)
        if child:
            self.tables["children"].append((call, child))
        if block.spill:
            self.tables["spills"].append((identity(self._origin, "spill", block.spill), message))

    def _attachment(self, message: int, block: r.Attachment) -> None:
        if block.data:
            block.digest = sha256(block.data.encode()).hexdigest()
        block.data = None
        asset = identity(self._origin, "asset", block.asset) if block.asset else None
        place = (self._version.id, self._record.offset, self._size)
        key = pages.attachment_key(block)
        row = (message, key, block.name, block.media_type, asset, block.digest, bool(block.text), *place)
        self.tables["attachments"].append(row)

    def _usage(self, u: r.Usage) -> None:
        counts = u.input | u.cache_read | u.cache_write | u.cache_write_1h | u.output | (u.reasoning or 0)
        if not 0 <= counts < 1 << 40:  # It would overflow every sum.
            self._problem(r.Problem("bad_record", "Token counts that no request could have."))
            return
        anchor = self._message_id(u.anchor) if u.anchor else ROOT_ID
        self.tables["usage"].append(
            (
                identity(self._origin, "usage", u.key),
                anchor,
                self._declare(u.session),
                u.model,
                u.at,
                u.input,
                u.cache_read,
                u.cache_write,
                u.cache_write_1h,
                u.output,
                u.reasoning,
                u.final,
                u.reported_cost,
                u.cost_source,
                u.tier,
                u.provider,
                u.revision,
            )
        )

    def _event(self, e: r.Event) -> None:
        if e.key:
            session = self._declare(e.session)
            event = self._enter(session, e.key, e.parent, e.at, True, 0)
        else:
            session = self._session_id(e.session)
            content = msgspec.json.format(self._record.data, indent=-1) if self._source.layout == "json" else b""
            event = digest63(f"{session}\0{e.kind}\0{e.detail}\0".encode() + content)
        detail = _sql_text(e.detail and e.detail[:_DETAIL])
        self.tables["events"].append((event, session, e.kind, e.at, detail, e.unknown, self._source.name))

    def _session(self, s: r.Session) -> None:
        session = self._declare(s.session) if s.exists else self._session_id(s.session)
        if not s.exists and not self._source.side_file and session not in self._declared:
            self.tables["session_files"].append((session, self._version.id))
        values = {name: str(value) for name in _TEXT_FIELDS if (value := getattr(s, name))}
        for name, kind in _ID_FIELDS.items():
            if key := getattr(s, name):
                values[name] = str(identity(self._origin, kind, key))
        # Time comes before the version's number, since a later version may be an older copy of the file.
        clock = self._tails[session][2] if session in self._tails else 0
        revision = clock if s.revision is None else s.revision
        for name, value in values.items():
            offer = (s.weight, revision, self._order, value.replace("\0", "\ufffd"))
            self._attributes[session, name] = max(offer, self._attributes.get((session, name), offer))

    def _spill(self, spill: r.Spill) -> None:
        blocks: list[r.Block] = [r.Context(spill.text)]
        session = self._session_id(spill.session)
        self._copy(identity(self._origin, "spill", spill.key), session, blocks, None, None, None, None, None)

    def _asset(self, asset: r.Asset) -> None:
        self.tables["assets"].append((identity(self._origin, "asset", asset.key), self._version.id))

    def _leaf_title(self, title: r.LeafTitle) -> None:
        self.tables["leaf_titles"].append((self._message_id(title.key), _sql_text(title.title)))

    def _fact(self, fact: r.Fact) -> None:
        session = self._session_id(fact.session) if fact.session else None
        revision = self._order if fact.revision is None else fact.revision
        data = msgspec.json.encode(flattened(fact.data), order="sorted").decode()
        self.tables["facts"].append((fact.kind, fact.key, session, fact.at, revision, data))

    def _former_key(self, item: r.FormerKey) -> None:
        row = (identity(self._origin, item.kind, item.former), identity(self._origin, item.kind, item.key))
        self.tables["former_ids"].append(row)

    def _problem(self, problem: r.Problem) -> None:
        self._problems.append(problem)
