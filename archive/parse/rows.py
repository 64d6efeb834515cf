"""Turning a parser's items into the rows of a staging package.

Rows are plain tuples, because this is the hottest code of a pass. schemas/arrow.py names their columns, in order.
"""

from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec

from ...schemas import records as r
from ...schemas.arrow import PACKAGE
from ..ids import FORMER_ORIGINS, digest63, identity
from ..sources.contract import Record, Source
from ..sources.rows import REWIND, SAVE
from ..store import pages
from ..store.tombstones import Tombstones
from ..texts import flattened
from . import bodies, inputs
from .accounting import Ledger
from .cursors import Cursor, Tails

ROOT_ID = 0
_MOST_TAILS = 64
_NO_TAIL: Any = (None, 0, 0)
_BELOW_ANY_PARSER = -100
_PREVIEW_LENGTH = 80
_ERROR_PREVIEW_LENGTH = 320
_DETAIL_LENGTH = 2000
_MOST_TOKENS = 1 << 40  # More would overflow every sum.
_TEXT_FIELDS = ("title", "cwd", "branch", "repository_url", "agent", "relation", "started_at", "tool_version", "run_by")
_ID_FIELDS = {"cwd_of": "session", "parent": "session", "spawned_by": "call", "base": "message", "leaf": "message"}


def _sql_text(text: str | None) -> str | None:
    """Replace each NUL, at which SQL's text functions would stop."""
    return text and text.replace("\0", "\ufffd")


class _Ids(dict[str, int]):
    """Ids by their keys. Most keys come up twice, and are hashed once."""

    def __init__(self, id_of: Callable[[str], int]) -> None:
        self._id_of = id_of

    def __missing__(self, key: str) -> int:
        self[key] = number = self._id_of(key)
        return number


class Rows:
    """One package in the making."""

    def __init__(self, forgotten: Tombstones | None = None) -> None:
        self.tables: dict[str, list[tuple[Any, ...]]] = {name: [] for name in PACKAGE}
        self._forgotten = forgotten if forgotten and forgotten.sessions else None
        self._entries = self.tables["entries"]
        self._copies = self.tables["copies"]
        self._attributes: dict[tuple[int, str], tuple[int, int, int, str]] = {}
        self._mentions: set[tuple[int, int]] = set()
        self._dependents: set[tuple[int, int]] = set()
        self._problems: list[r.Problem] = []
        self._pages = bodies.PageWriter(self.tables["pages"])
        self._records = 0
        self._handlers: dict[type, Callable[[Any], None]] = {
            r.Message: self._message,
            r.Usage: self._usage,
            r.RateLimit: self._rate_limit,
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
            r.Replay: self._replay,
            r.PassedOver: self._passed_over,
        }

    def size(self) -> int:
        """Return about how many rows its longest table has."""
        return len(self._entries) + self._records

    def begin_file(self, cursor: Cursor, source: Source, tails: Tails, ledger: Ledger) -> None:
        self._version = cursor.version
        self._repeated = cursor.repeated
        self._source = source
        self._tails = tails
        self._ledger = ledger
        self._declared: set[int] = set()
        self._last_session = 0
        self._switch_origin(r.Origin(source.origin))

    def add(self, record: Record, size: int, items: list[r.Item]) -> list[r.Problem]:
        """Add one record's rows, and return its problems. `size` is the record's length in the file."""
        self._record = record
        self._size = size
        self._records += 1
        self._problems = []
        # What an earlier version of the file said too is no newer for being said again.
        number = 0 if record.offset + size <= self._repeated else self._version.number
        # The record's place among all those of its file: by version, then by offset.
        self._order = number << 40 | record.offset
        handlers = self._handlers
        try:
            if self._forgotten:
                items = self._wanted(self._forgotten, items)
            else:
                items = self._ledger.add(self._source, record, items)
            self._items = items
            for item in items:
                handlers[type(item)](item)
        finally:
            if self._origin != self._source.origin:
                self._switch_origin(r.Origin(self._source.origin))
        return self._problems

    def problem(self, version: int, offset: int | None, kind: str, detail: str) -> None:
        self._records += 1
        self.tables["problems"].append((version, offset, kind, _sql_text(detail[:_DETAIL_LENGTH])))

    def finish(self) -> dict[str, list[tuple[Any, ...]]]:
        self._pages.close_page()
        self.tables["attributes"] = [(*key, *value) for key, value in self._attributes.items()]
        self.tables["mentions"] = sorted(self._mentions)
        self.tables["dependents"] = sorted(self._dependents)
        return self.tables

    def _wanted(self, forgotten: Tombstones, items: list[r.Item]) -> list[r.Item]:
        """Account for the record, and return the items to store. A forgotten session's record is not counted."""
        found = forgotten.sort(self._origin, items, self._version.id)
        if found.session and found.session not in self._declared:
            self._declared.add(found.session)
            # This row is what has its raw bytes removed, at the end of the pass.
            self.tables["session_files"].append((found.session, self._version.id))
        items = found.staying + found.inherited
        if found.going:
            return items
        if forgotten.may_be_forgotten(items, self._version.acquired_at):
            return []
        return self._ledger.add(self._source, self._record, items)

    def _switch_origin(self, origin: r.Origin) -> None:
        self._origin = origin.name
        self._former_origin = FORMER_ORIGINS.get(origin.name)
        self._session_ids = _Ids(self._meet_session)
        self._message_ids = _Ids(partial(identity, origin.name, "message"))
        self._call_ids = _Ids(partial(identity, origin.name, "call"))

    def _mention(self, number: int) -> int:
        self._mentions.add((number, self._version.id))
        return number

    def _meet_session(self, key: str) -> int:
        session = self._mention(identity(self._origin, "session", key))
        scope, is_scoped, _ = key.partition(r.SCOPE_SEPARATOR)
        if is_scoped:
            self._dependents.add((identity(self._origin, "session", scope), session))
        return session

    def _replay(self, replay: r.Replay) -> None:
        replayed = self._session_ids[replay.session]
        for item in self._items:
            key = getattr(item, "session", None)
            if key and key != replay.session:
                self._dependents.add((replayed, self._session_ids[key]))

    def _declare(self, key: str) -> int:
        """Make sure that the session has a row, and return its id."""
        session = self._session_ids[key]
        if session not in self._declared:
            _, _, native_id = key.rpartition(r.SCOPE_SEPARATOR)
            self.tables["sessions"].append((session, self._origin, native_id))
            self.tables["session_files"].append((session, self._version.id))
            self._declared.add(session)
            if self._former_origin:
                former = self._mention(identity(self._former_origin, "session", key))
                self.tables["former_ids"].append((former, session))
        return session

    def _enter(self, session: int, key: str, parent: str | None, at: int | None, glued: bool, depth: int) -> int:
        """Add a step to the session's chain, and return its id."""
        parent_id = None
        if parent is not None:
            parent_id = self._message_ids[parent] if parent else ROOT_ID
        entry = self._message_ids[key] = identity(self._origin, "message", key)
        tails = self._tails
        if session != self._last_session:
            self._last_session = session
            tails[session] = tails.pop(session, _NO_TAIL)
            if len(tails) > _MOST_TAILS:
                del tails[next(iter(tails))]
        previous, position, clock = tails[session]
        tails[session] = (entry, position + 1, at if at and at > clock else clock)
        self._entries.append((session, entry, parent_id, previous, position, at, glued, depth))
        return entry

    def _passed_over(self, item: r.PassedOver) -> None:
        """Follow the marks in the log of a database's session, so that rows which come again keep their positions.

        A saved tail is kept among the others, under the negative of its session's id.
        """
        if item.kind not in (SAVE, REWIND) or not self._source.tables:
            return
        sign = 1 if item.kind == SAVE else -1
        kept = {abs(session): tail for session, tail in self._tails.items() if session * sign > 0}
        self._tails.clear()
        self._tails |= {-session: tail for session, tail in kept.items()} | kept
        self._last_session = 0

    def _link(self, link: r.Link) -> None:
        self._enter(self._declare(link.session), link.key, link.parent, link.at, link.glued, link.depth)

    def _message(self, said: r.Message) -> None:
        session = self._declare(said.session)
        message = self._enter(session, said.key, said.parent, said.at, said.glued, said.depth)
        if self._former_origin:
            self.tables["former_ids"].append((identity(self._former_origin, "message", said.key), message))
        for block in said.blocks:
            if type(block) is r.Attachment:
                self._attachment(message, block)
            elif type(block) is r.ToolCall:
                block.input = flattened(block.input)
        richness = self._copy(message, session, said.blocks, said.revision, said.at, said.role, said.author, said.model)
        for block in said.blocks:
            if type(block) is r.ToolCall:
                self._call(message, session, richness, said.at, block)
            elif type(block) is r.ToolResult:
                self._result(message, richness, said.at, block)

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
        """Add one copy of a message, and return its richness: of several copies, the richest is shown."""
        body = bodies.encode(blocks)
        hashed = bodies.canonical(blocks, body)
        prose = []
        for block in blocks:
            if type(block) is r.Text:
                prose.append(block.text)
        page = None
        slot = None
        if len(blocks) > 1 or len(blocks) > len(prose):  # One block of prose needs no page.
            page, slot = self._pages.add(body)
        # A subagent's replay of a human's prompt looks injected, so the human copy counts as richer.
        richness = len(hashed) + bool(model) + (author == "human")
        if revision and self._source.revisions_replace:
            richness += revision << 32
            hashed = b"%d\0%b" % (revision, hashed)
        digest = digest63(f"{role}\0{author}\0{model}\0".encode() + hashed)
        if revision is None:
            revision = self._order
        text = _sql_text("\n\n".join(prose)) if prose else None
        self._copies.append((message, digest, session, richness, revision, at, role, author, model, page, slot, text))
        return richness

    def _call(self, message: int, session: int, richness: int, at: int | None, block: r.ToolCall) -> None:
        call = self._call_ids[block.key]
        command = _sql_text(block.command)
        row = (call, message, session, richness, at, block.name, command, block.path, inputs.short_json(block))
        self.tables["calls"].append(row)

    def _result(self, message: int, richness: int, at: int | None, block: r.ToolResult) -> None:
        child = self._session_ids[block.child] if block.child else None
        length = _ERROR_PREVIEW_LENGTH if block.is_error else _PREVIEW_LENGTH
        without_header = self._source.without_header
        output = without_header(block.text) if without_header else block.text
        preview = _sql_text(output[:length])
        call = self._call_ids[block.key]
        size = len(block.text) if block.text.isascii() else len(block.text.encode())
        row = (call, message, richness, at, block.is_error, block.exit_code, block.refused, child, preview, size)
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

    def _usage(self, usage: r.Usage) -> None:
        # With the bits of all the counts in one number, one comparison checks them all.
        counts = usage.input | usage.cache_read | usage.cache_write | usage.cache_write_1h | usage.output
        counts |= usage.reasoning or 0
        if not 0 <= counts < _MOST_TOKENS:
            self._problem(r.Problem("bad_record", "Token counts that no request could have."))
            return
        anchor = self._message_ids[usage.anchor] if usage.anchor else ROOT_ID
        self.tables["usage"].append(
            (
                identity(self._origin, "usage", usage.key),
                anchor,
                self._declare(usage.session),
                usage.model,
                usage.at,
                usage.input,
                usage.cache_read,
                usage.cache_write,
                usage.cache_write_1h,
                usage.output,
                usage.reasoning,
                usage.final,
                usage.reported_cost,
                usage.cost_source,
                usage.tier,
                usage.provider,
                usage.revision,
                usage.effort,
            )
        )

    def _rate_limit(self, limit: r.RateLimit) -> None:
        reading = identity(self._origin, "rate_limit", limit.key)
        window = (float(limit.used_percent), limit.window_minutes, limit.resets_at)
        self.tables["rate_limits"].append(
            (reading, self._declare(limit.session), limit.at, *window, limit.name, limit.plan)
        )

    def _event(self, item: r.Event) -> None:
        if item.key:
            session = self._declare(item.session)
            event = self._enter(session, item.key, item.parent, item.at, glued=True, depth=0)
        else:
            session = self._session_ids[item.session]
            content = b""
            if self._source.layout == "json":
                content = msgspec.json.format(self._record.data, indent=-1)
            event = digest63(f"{session}\0{item.kind}\0{item.detail}\0".encode() + content)
        detail = _sql_text(item.detail and item.detail[:_DETAIL_LENGTH])
        self.tables["events"].append((event, session, item.kind, item.at, detail, item.unknown, self._source.name))

    def _session(self, facts: r.Session) -> None:
        session = self._declare(facts.session) if facts.exists else self._session_ids[facts.session]
        if not facts.exists and not self._source.side_file and session not in self._declared:
            self.tables["session_files"].append((session, self._version.id))
        if facts.relation == "document":
            # A document can go back to an earlier text, so the file that was acquired last wins, here and in its
            # message. A merge keeps that time, so every machine shows the same text.
            self._order = self._version.acquired_at
        values = {name: str(getattr(facts, name)) for name in _TEXT_FIELDS if getattr(facts, name)}
        for name, kind in _ID_FIELDS.items():
            key = getattr(facts, name)
            if key:
                values[name] = str(identity(self._origin, kind, key))
        # Time comes before the version's number, since a later version may be an older copy of the file.
        _, _, clock = self._tails.get(session, _NO_TAIL)
        revision = clock if facts.revision is None else facts.revision
        for name, value in values.items():
            offer = (facts.weight, revision, self._order, value.replace("\0", "\ufffd"))
            self._attributes[session, name] = max(offer, self._attributes.get((session, name), offer))

    def _spill(self, spill: r.Spill) -> None:
        blocks: list[r.Block] = [r.Context(spill.text)]
        session = self._session_ids[spill.session]
        spill_id = identity(self._origin, "spill", spill.key)
        self._copy(spill_id, session, blocks, revision=None, at=None, role=None, author=None, model=None)

    def _asset(self, asset: r.Asset) -> None:
        self.tables["assets"].append((self._mention(identity(self._origin, "asset", asset.key)), self._version.id))

    def _leaf_title(self, title: r.LeafTitle) -> None:
        self.tables["leaf_titles"].append((self._mention(self._message_ids[title.key]), _sql_text(title.title)))

    def _fact(self, fact: r.Fact) -> None:
        session = self._session_ids[fact.session] if fact.session else None
        revision = self._order if fact.revision is None else fact.revision
        data = msgspec.json.encode(flattened(fact.data), order="sorted").decode()
        if session is None:
            self._mention(identity("", fact.kind, fact.key))
        self.tables["facts"].append((fact.kind, fact.key, session, fact.at, revision, data))
        if fact.kind == "typed_prompt" and fact.session:
            self._typed_prompt(fact.session, fact)
        elif fact.kind == "unplaced_prompt":  # `forget` must find its file.
            self.tables["session_files"].append((session, self._version.id))

    def _typed_prompt(self, session: str, fact: r.Fact) -> None:
        """Make a message of a line of a tool's prompt history. Lineage hides it if the session has a transcript."""
        blocks: list[r.Block] = [r.Text(fact.data["text"])]
        self._message(r.Message(session, r.scoped("typed_prompt", fact.key), "history", "human", blocks, fact.at))
        self._session(r.Session(session, cwd=fact.data.get("cwd"), weight=_BELOW_ANY_PARSER, revision=-(fact.at or 0)))

    def _former_key(self, item: r.FormerKey) -> None:
        former = identity(self._origin, item.kind, item.former)
        current = identity(self._origin, item.kind, item.key)
        self.tables["former_ids"].append((self._mention(former), current))
        if item.kind == "session":
            self._dependents.add((self._session_ids[item.former], self._session_ids[item.key]))

    def _problem(self, problem: r.Problem) -> None:
        self._problems.append(problem)
