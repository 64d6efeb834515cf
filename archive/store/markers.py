"""What was forgotten, and what that means for each item that a parser yields."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from threadkeep.archive.ids import digest63, identity, public
from threadkeep.archive.store import durable
from threadkeep.archive.store.statements import statements
from threadkeep.schemas import records as r

SQL = statements(__file__)
_ABOVE_ANY_PARSER = 100


class Markers(NamedTuple):
    sessions: frozenset[int]
    parts: dict[int, int]  # Attached files and titles, which name no session, and the one that they went with.
    heirs: dict[int, list[str]]  # What forks inherit and have no copy of, and those forks' keys.

    def forgotten_with(self, origin: str, item: r.Item) -> int | None:
        """The forgotten session that the item belongs to."""
        if isinstance(item, r.Asset | r.LeafTitle):
            return self.parts.get(identity(origin, "asset" if isinstance(item, r.Asset) else "message", item.key))
        key = getattr(item, "session", None)
        return None if key is None else self._covering(origin, key)

    def _covering(self, origin: str, key: str) -> int | None:
        """A subagent's key is scoped by its parent's, so one that turns up later is covered too."""
        for name in (key, key.partition(r.SCOPE_SEPARATOR)[0]):
            if (session := identity(origin, "session", name)) in self.sessions:
                return session
        return None

    def bequeathed(self, origin: str, item: r.Item) -> Iterator[r.Item]:
        """A forgotten session's item, as that of each fork that would otherwise lose it."""
        if isinstance(item, r.Session) and item.base:  # The fork now continues from where this session did.
            for heir in self._heirs_of(origin, "session", item.session):
                yield r.Session(heir, parent=item.parent, base=item.base, weight=_ABOVE_ANY_PARSER)
        elif isinstance(item, r.Message | r.Link | r.Event | r.Usage | r.Spill):
            key = item.anchor if isinstance(item, r.Usage) else item.key
            for heir in self._heirs_of(origin, "spill" if isinstance(item, r.Spill) else "message", key):
                yield replace(item, session=heir)

    def _heirs_of(self, origin: str, kind: str, key: str | None) -> list[str]:
        heirs = self.heirs.get(identity(origin, kind, key), ()) if key else ()
        return [heir for heir in heirs if self._covering(origin, heir) is None]


def sessions(root: Path) -> list[int]:
    with durable.connect(root, "user") as user:
        return [session for (session,) in user.execute(SQL["sessions"])]


def stamp(root: Path) -> str:
    """Part of a generation's recipe, so that a new marker makes the next pass build a new one."""
    return public(digest63(repr(sessions(root)).encode()))


def load(root: Path) -> Markers:
    markers = Markers(frozenset(sessions(root)), {}, {})
    if markers.sessions:
        with durable.connect(root, "source") as source:
            markers.parts.update(row for row in source.execute(SQL["parts"]) if row[1] in markers.sessions)
            for entry, heir in source.execute(SQL["bequests"]):
                markers.heirs.setdefault(entry, []).append(heir)
    return markers
