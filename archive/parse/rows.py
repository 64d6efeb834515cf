"""Turning a parser's items into the rows of a staging package.

Rows are plain tuples, because this is the hottest code of a pass. schemas/arrow.py names their columns, in order.
"""

from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import msgspec

from ...schemas import records as r
from ...schemas.arrow import PACKAGE
from ..ids import FORMER_ORIGINS, digest63, identity
from ..sources.contract import Record, Source
from ..sources.rows import REWIND, SAVE
from ..store.tombstones import Tombstones
from ..texts import flattened
from .accounting import Ledger
from .copies import Copies, Said, sql_text
from .cursors import Cursor, Tails
from .framing import RECORD_ERRORS
from .keys import Keys
from .records import misfit_in

SizedRecord = tuple[Record, int, list[r.Item]]  # With its length in the file, and its items.
ROOT_ID = 0
_MOST_TAILS = 64
_NO_TAIL: Any = (None, 0, 0)
_BELOW_ANY_PARSER = -100
_DETAIL_LENGTH = 2000
_MOST_TOKENS = 1 << 40  # More would overflow every sum.
_TEXT_FIELDS = ("title", "cwd", "branch", "repository_url", "agent", "relation", "started_at", "tool_version", "run_by")
_ID_FIELDS = {"cwd_of": "session", "parent": "session", "spawned_by": "call", "base": "message", "leaf": "message"}
_texts_of = attrgetter(*_TEXT_FIELDS)
_keys_of = attrgetter(*_ID_FIELDS)


class Rows:
    """One package in the making."""

    def __init__(self, forgotten: Tombstones | None = None) -> None:
        self.tables: dict[str, list[tuple[Any, ...]]] = {name: [] for name in PACKAGE}
        self._forgotten = forgotten if forgotten and forgotten.sessions else None
        self._entries = self.tables["entries"]
        self._copies = Copies(self.tables)
        self._attributes: dict[tuple[int, str], tuple[int, int, int, str]] = {}
        self._mentions: set[tuple[int, int]] = set()
        self._dependents: set[tuple[int, int]] = set()
        self._said: list[Said] = []
        self._problems: list[tuple[int, r.Problem]] = []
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

    def add(self, records: Iterable[SizedRecord]) -> list[tuple[int, r.Problem]]:
        """Add the records' rows, and return their problems, each with its record's offset.

        What the messages say is hashed and packed last. Each step then stays in the processor's caches.
        """
        self._problems = []
        for record, size, items in records:
            try:
                self._add_record(record, size, items)
            except RECORD_ERRORS as error:
                self._blame_input(record.offset, items, error)
        for said in self._said:
            try:
                self._copies.add(self._source, said)
            except RECORD_ERRORS as error:
                _, offset, _ = said.place
                self._blame_input(offset, [said.message], error)
        self._said.clear()
        return sorted(self._problems, key=itemgetter(0))

    def _blame_input(self, offset: int, items: list[r.Item], error: Exception) -> None:
        misfit = misfit_in(items)
        if misfit is None:  # The items are what the model says they are, so the fault is ours.
            self._said.clear()
            raise error
        self._problems.append((offset, misfit))

    def _add_record(self, record: Record, size: int, items: list[r.Item]) -> None:
        self._record = record
        self._place = (self._version.id, record.offset, size)
        self._records += 1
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

    def problem(self, version: int, offset: int | None, kind: str, detail: str) -> None:
        self._records += 1
        self.tables["problems"].append((version, offset, kind, sql_text(detail[:_DETAIL_LENGTH])))

    def finish(self) -> dict[str, list[tuple[Any, ...]]]:
        """Return the tables. Nothing more can be added."""
        self._copies.finish()
        tables = self.tables
        tables["attributes"] = [(*key, *value) for key, value in self._attributes.items()]
        tables["mentions"] = sorted(self._mentions)
        tables["dependents"] = sorted(self._dependents)
        # Its handlers and keys refer back to it, so all that it holds would stay until a rare collection.
        vars(self).clear()
        return tables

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
        self._keys = Keys(origin.name, partial(self._meet_session, origin.name))

    def _mention(self, number: int) -> int:
        self._mentions.add((number, self._version.id))
        return number

    def _meet_session(self, origin: str, key: str) -> int:
        session = self._mention(identity(origin, "session", key))
        scope, is_scoped, _ = key.partition(r.SCOPE_SEPARATOR)
        if is_scoped:
            self._dependents.add((identity(origin, "session", scope), session))
        return session

    def _replay(self, replay: r.Replay) -> None:
        replayed = self._keys.sessions[replay.session]
        for item in self._items:
            key = getattr(item, "session", None)
            if key and key != replay.session:
                self._dependents.add((replayed, self._keys.sessions[key]))

    def _declare(self, key: str) -> int:
        """Make sure that the session has a row, and return its id."""
        session = self._keys.sessions[key]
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
        messages = self._keys.messages
        parent_id = None
        if parent is not None:
            parent_id = messages[parent] if parent else ROOT_ID
        entry = messages.id_of(key)
        messages[key] = entry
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
        self._said.append(Said(said, message, session, self._order, self._place, self._keys))

    def _usage(self, usage: r.Usage) -> None:
        # With the bits of all the counts in one number, one comparison checks them all.
        counts = usage.input | usage.cache_read | usage.cache_write | usage.cache_write_1h | usage.output
        counts |= usage.reasoning or 0
        if not 0 <= counts < _MOST_TOKENS:
            self._problem(r.Problem("bad_record", "Token counts that no request could have."))
            return
        anchor = self._keys.messages[usage.anchor] if usage.anchor else ROOT_ID
        self.tables["usage"].append(
            (
                self._keys.usage_id(usage.key),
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
            session = self._keys.sessions[item.session]
            content = b""
            if self._source.layout == "json":
                content = msgspec.json.format(self._record.data, indent=-1)
            event = digest63(f"{session}\0{item.kind}\0{item.detail}\0".encode() + content)
        detail = sql_text(item.detail and item.detail[:_DETAIL_LENGTH])
        self.tables["events"].append((event, session, item.kind, item.at, detail, item.unknown, self._source.name))

    def _session(self, facts: r.Session) -> None:
        session = self._declare(facts.session) if facts.exists else self._keys.sessions[facts.session]
        if not facts.exists and not self._source.side_file and session not in self._declared:
            self.tables["session_files"].append((session, self._version.id))
        if facts.relation == "document":
            # A document can go back to an earlier text, so the file that was acquired last wins, here and in its
            # message. A merge keeps that time, so every machine shows the same text.
            self._order = self._version.acquired_at
        values = {name: str(value) for name, value in zip(_TEXT_FIELDS, _texts_of(facts), strict=True) if value}
        for (name, kind), key in zip(_ID_FIELDS.items(), _keys_of(facts), strict=True):
            if key:
                values[name] = str(identity(self._origin, kind, key))
        # Time comes before the version's number, since a later version may be an older copy of the file.
        _, _, clock = self._tails.get(session, _NO_TAIL)
        revision = clock if facts.revision is None else facts.revision
        for name, value in values.items():
            offer = (facts.weight, revision, self._order, value.replace("\0", "\ufffd"))
            self._attributes[session, name] = max(offer, self._attributes.get((session, name), offer))

    def _spill(self, spill: r.Spill) -> None:
        """Keep tool output as the copy of a message that has no role and no author."""
        nobody: Any = None
        said = r.Message(spill.session, spill.key, nobody, nobody, [r.Context(spill.text)])
        spill_id = identity(self._origin, "spill", spill.key)
        session = self._keys.sessions[spill.session]
        self._said.append(Said(said, spill_id, session, self._order, self._place, self._keys))

    def _asset(self, asset: r.Asset) -> None:
        self.tables["assets"].append((self._mention(identity(self._origin, "asset", asset.key)), self._version.id))

    def _leaf_title(self, title: r.LeafTitle) -> None:
        self.tables["leaf_titles"].append((self._mention(self._keys.messages[title.key]), sql_text(title.title)))

    def _fact(self, fact: r.Fact) -> None:
        session = self._keys.sessions[fact.session] if fact.session else None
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
            self._dependents.add((self._keys.sessions[item.former], self._keys.sessions[item.key]))

    def _problem(self, problem: r.Problem) -> None:
        self._problems.append((self._record.offset, problem))
