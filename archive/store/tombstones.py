"""What was forgotten, and what that means for the items that a parser yields."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...schemas import records as r
from .. import times
from ..ids import FORMER_ORIGINS, digest63, identity, public
from . import catalog, durable_db
from .statements import statements

SQL = statements(__file__)
_ABOVE_ANY_PARSER = 100
ERASURE_PROGRESS = (
    "erased"  # In source.db's meta: the markers that were last seen through, and the newest version then.
)
_IN_BOTH_TIERS = ("forgotten_names", "forgotten_parts", "forgotten_messages", "bequests")


class SortedItems(NamedTuple):
    """One record's items."""

    going: list[r.Item]
    staying: list[r.Item]
    inherited: list[r.Item]  # Items that go, rewritten as those of the forks that need them.
    origin: str
    session: int | None  # A forgotten session that the going items belong to.


@dataclass
class Tombstones:
    sessions: set[int] = field(default_factory=set)
    # These two lead from an id to the forgotten session that it went with.
    parts: dict[int, int] = field(default_factory=dict)  # Attached files.
    messages: dict[int, int] = field(default_factory=dict)  # Entries, titles, and subagents that were met later.
    heirs: dict[int, list[str]] = field(default_factory=dict)  # What forks inherit and have no copy of, and their keys.
    last_format_1_version: int = 0
    forgotten_times: list[int] = field(default_factory=list)

    def may_be_forgotten(self, items: list[r.Item], acquired_at: int) -> bool:
        """Tell a prompt that names no session, and came too late for `forget` to match it to one."""
        return any(
            (item.at or 0) < forgotten_at < acquired_at
            for item in items
            if type(item) is r.Fact and item.kind == "unplaced_prompt"
            for forgotten_at in self.forgotten_times
        )

    def sort(
        self, origin: str, items: list[r.Item], version: int | None, is_kept: Callable[[int], bool] | None = None
    ) -> SortedItems:
        """Tell what of one record is forgotten. `version` is the stored version that holds it, if any does.

        A message that is replayed from a forgotten session goes, unless `is_kept` or there is no such function.
        """
        origin = next((item.name for item in items if type(item) is r.Origin), origin)
        items, gone = self._by_former_keys(origin, items, version)
        owners = [gone.get(getattr(item, "session", "")) or self._owner(origin, item) for item in items]
        if not any(owners):
            return SortedItems([], items, [], origin, None)
        owners = self._with_replays(origin, items, owners, is_kept)
        going = [item for item, owner in zip(items, owners, strict=True) if owner]
        staying = [item for item, owner in zip(items, owners, strict=True) if not owner]
        inherited = [copy for item in going for copy in self._inherited(origin, item)]
        return SortedItems(going, staying, inherited, origin, next(filter(None, owners), None))

    def covering(self, origin: str, key: str) -> int | None:
        """Return the forgotten session that this one is, or works for. A subagent's key is scoped by its parent's."""
        names = {key, key.partition(r.SCOPE_SEPARATOR)[0]}
        origins = {origin, FORMER_ORIGINS.get(origin, origin)}
        for session in (identity(each, "session", name) for each in origins for name in names):
            if session in self.sessions:
                return session
            if session in self.messages:
                return self.messages[session]
        return None

    def _owner(self, origin: str, item: r.Item) -> int | None:
        if isinstance(item, r.Asset):
            return self.parts.get(identity(origin, "asset", item.key))
        if isinstance(item, r.LeafTitle):
            message = identity(origin, "message", item.key)
            return self.messages.get(message) or self.parts.get(message)
        session = getattr(item, "session", None)
        if session is None:
            return None
        owner = self.covering(origin, session)
        entry = entry_key(item)
        if owner is None and entry:
            return self.messages.get(identity(origin, "message", entry))
        return owner

    def _by_former_keys(
        self, origin: str, items: list[r.Item], version: int | None
    ) -> tuple[list[r.Item], dict[str, int]]:
        """Return the items, and the sessions among them that were forgotten under a former key."""
        gone = {}
        for item in items:
            if type(item) is not r.FormerKey or item.kind != "session":
                continue
            namesake = self.covering(origin, item.key)
            owner = self.covering(origin, item.former)
            if exact_marker(identity(origin, "session", item.former)) in self.messages:
                # Another session has that key now, and only it was forgotten. Its id must not lead to this one.
                items = [other for other in items if other is not item]
            elif owner:
                gone[item.key] = owner
            elif namesake and namesake not in self.messages and version and version <= self.last_format_1_version:
                # Format 1 took these for two sessions, and its user forgot only the other. This one keeps its key.
                items = [_moved(other, item.key, item.former) for other in items if other is not item]
        return items, gone

    def _with_replays(
        self, origin: str, items: list[r.Item], owners: list[int | None], is_kept: Callable[[int], bool] | None
    ) -> list[int | None]:
        """Widen `owners`: a record that only repeats forgotten history goes whole, with its title and facts."""
        replayed = next((owner for item, owner in zip(items, owners, strict=True) if type(item) is r.Replay), None)
        verdicts: dict[str, list[int | None]] = defaultdict(list)
        for item, owner in zip(items, owners, strict=True):
            if type(item) is r.Message:
                is_lost = is_kept is not None and not is_kept(identity(origin, "message", item.key))
                verdicts[item.session].append(owner or (replayed if is_lost else None))
        emptied = {session: found[0] for session, found in verdicts.items() if all(found)}
        if len(emptied) < len(verdicts):
            replayed = None
        widened = []
        for item, owner in zip(items, owners, strict=True):
            session = getattr(item, "session", None)
            if type(item) is r.Replay:
                owner = replayed
            elif session:
                owner = owner or emptied.get(session) or replayed
            widened.append(owner)
        return widened

    def _inherited(self, origin: str, item: r.Item) -> Iterator[r.Item]:
        """Yield a forgotten session's item as that of each fork that would otherwise lose it."""
        if isinstance(item, r.Session) and item.base:  # The fork now continues from where this session did.
            for heir in self._heirs_of(origin, "session", item.session):
                yield r.Session(heir, parent=item.parent, base=item.base, weight=_ABOVE_ANY_PARSER)
        elif isinstance(item, r.Spill):
            for heir in self._heirs_of(origin, "spill", item.key):
                yield replace(item, session=heir)
        else:
            for heir in self._heirs_of(origin, "message", entry_key(item)):
                yield replace(item, session=heir)

    def _heirs_of(self, origin: str, kind: str, key: str | None) -> list[str]:
        heirs = self.heirs.get(identity(origin, kind, key), ()) if key else ()
        return [heir for heir in heirs if self.covering(origin, heir) is None]


def entry_key(item: r.Item) -> str | None:
    """Return the key of the step in a session's chain that the item is, or is billed to."""
    if isinstance(item, r.Message | r.Link | r.Event):
        return item.key
    return item.anchor if isinstance(item, r.Usage) else None


def _moved(item: r.Item, session: str, to: str) -> r.Item:
    return replace(item, session=to) if getattr(item, "session", None) == session else item


def exact_marker(session: int) -> int:
    """Return the marker which says that a session went alone, without those that once shared its key."""
    return identity("", "exact", public(session))


def title_digest(title: str) -> int:
    return identity("", "title", " ".join(title.split()))


def sessions(root: Path) -> list[int]:
    with durable_db.connect(root, "user") as user:
        return [session for (session,) in user.execute(SQL["sessions"])]


def stamp(root: Path) -> str:
    """Digest the forgotten sessions."""
    return public(digest63(repr(sessions(root)).encode()))


def load(root: Path, *, met_later: bool = False) -> Tombstones:
    """Read the markers. With `met_later`, also those that apply only to bytes that are not stored yet."""
    markers = Tombstones(set(sessions(root)))
    if not markers.sessions:
        return markers
    with durable_db.connect(root, "user") as user:
        markers.forgotten_times = [at for (at,) in user.execute(SQL["times"])]
    with durable_db.connect(root, "source") as source:
        parts = source.execute(SQL["parts"])
        markers.parts = {part: session for part, session in parts if session in markers.sessions}
        messages = source.execute(SQL["messages"], {"met_later": met_later})
        markers.messages = {message: session for message, session in messages if session in markers.sessions}
        for entry, heir in source.execute(SQL["heirs"]):
            markers.heirs.setdefault(entry, []).append(heir)
        markers.last_format_1_version = catalog.last_format_1_version(source)
    return markers


def add(source: sqlite3.Connection, new: Tombstones, *, met_later: bool) -> None:
    """Store the markers, inside the caller's transaction. They do nothing until user.db marks their session."""
    parts = ({"id": part, "session": session} for part, session in new.parts.items())
    source.executemany(SQL["add_part"], parts)
    messages = ({"id": entry, "session": session, "met_later": met_later} for entry, session in new.messages.items())
    source.executemany(SQL["add_message"], messages)
    heirs = ({"id": entry, "heir": heir} for entry, keys in new.heirs.items() for heir in keys)
    source.executemany(SQL["add_heir"], heirs)


def unmark_kept(root: Path, source: sqlite3.Connection, is_kept: Callable[[int], bool]) -> None:
    """Drop the markers that were learned from files, where a session that stays has the message too."""
    kept = [{"id": message} for (message,) in source.execute(SQL["messages_met_later"]) if is_kept(message)]
    with durable_db.connect(root, "user") as user:
        for db in (user, source):
            with durable_db.transaction(db):
                db.executemany(SQL["drop_message"], kept)


def mark(root: Path, forgotten: list[int]) -> None:
    with durable_db.connect(root, "user") as user:
        mark_in(user, forgotten)


def mark_in(user: sqlite3.Connection, forgotten: Iterable[int]) -> None:
    with durable_db.transaction(user):
        user.executemany(SQL["mark"], [{"session": session, "now": times.now()} for session in forgotten])


def reconcile(root: Path, source: sqlite3.Connection) -> None:
    """Give each durable tier the markers that only the other has, so an older copy of one brings nothing back."""
    in_user = set(sessions(root))
    in_source = {session for (session,) in source.execute(SQL["second_copies"])}
    if not in_user and not in_source:
        return
    if in_user != in_source:
        # The tier that lacks a marker may also hold the notes or the bytes that went with it.
        catalog.note(source, ERASURE_PROGRESS, "")
        mark(root, sorted(in_source - in_user))
        with durable_db.transaction(source):
            source.executemany(SQL["add_second_copy"], [{"session": session} for session in in_user - in_source])
    with durable_db.connect(root, "user") as user:
        for table in _IN_BOTH_TIERS:
            count = f"SELECT count(*) FROM {table}"
            if source.execute(count).fetchone() != user.execute(count).fetchone():
                _copy_missing_rows(table, user, source)
                _copy_missing_rows(table, source, user)


def _copy_missing_rows(table: str, origin: sqlite3.Connection, target: sqlite3.Connection) -> None:
    rows = origin.execute(f"SELECT * FROM {table}")
    places = ", ".join("?" for _ in rows.description)
    with durable_db.transaction(target):
        target.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({places})", rows)
