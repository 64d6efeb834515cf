"""What other archives forgot. We forget it too: at once where that costs us nothing, and otherwise after a yes."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..store import durable_db, tombstones
from ..store.generations import Connection
from ..store.statements import statements
from ..store.tombstones import Tombstones

SQL = statements(__file__)


@dataclass
class Markers:
    """The rows that say what an archive forgot. Each of the mappings of ids leads to the forgotten session."""

    forgotten_at: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    parts: dict[int, int] = field(default_factory=dict)
    messages: dict[int, int] = field(default_factory=dict)
    met_later: dict[int, int] = field(default_factory=dict)
    heirs: set[tuple[int, str]] = field(default_factory=set)

    def leader(self, session: int) -> int:
        """Return the session that was named to `forget`, which may have taken this one with it."""
        return self.messages.get(session, session)

    def as_tombstones(self, sessions: set[int]) -> Tombstones:
        """Return the markers of these sessions, in the form that erasure works with."""
        found = Tombstones(set(sessions), _of(self.parts, sessions), _of(self.messages, sessions))
        for entry, heir in sorted(self.heirs):
            found.heirs.setdefault(entry, []).append(heir)
        return found


class Held(NamedTuple):
    """Something of ours that would go, if we forgot this session too."""

    forgotten: int
    sessions: set[int]  # Those of ours that would go, or lose messages.


def _of(markers: dict[int, int], sessions: set[int]) -> dict[int, int]:
    return {marker: session for marker, session in markers.items() if session in sessions}


def _not_in(markers: dict[int, int], known: dict[int, int]) -> dict[int, int]:
    return {marker: session for marker, session in markers.items() if marker not in known}


def read(source: sqlite3.Connection, user: sqlite3.Connection) -> Markers:
    forgotten_at = dict(user.execute(SQL["forgotten"]))
    sessions = set(forgotten_at)
    return Markers(
        forgotten_at,
        names={session: name for session, name in source.execute(SQL["names"]) if session in sessions},
        parts=_of(dict(source.execute(SQL["parts"])), sessions),
        messages=_of(dict(source.execute(SQL["messages"], {"met_later": False})), sessions),
        met_later=_of(dict(source.execute(SQL["messages"], {"met_later": True})), sessions),
        heirs=set(source.execute(SQL["heirs"])),
    )


def union(ours: Markers, others: Iterable[Markers]) -> Markers:
    """Join the markers. A fork elsewhere does not inherit what we have forgotten outright."""
    joined = Markers()
    for markers in [*others, ours]:
        joined.forgotten_at |= markers.forgotten_at
        joined.names |= markers.names
        joined.parts |= markers.parts
        joined.messages |= markers.messages
        joined.met_later |= markers.met_later
        joined.heirs |= {(entry, heir) for entry, heir in markers.heirs if entry not in ours.messages}
    joined.heirs |= ours.heirs
    return joined


def held(
    joined: Markers, ours: Markers, source: sqlite3.Connection, user: sqlite3.Connection, index: Connection
) -> list[Held]:
    """Find the forgotten sessions whose new markers would remove something that we have."""
    sessions = {session: session for session in joined.forgotten_at.keys() - ours.forgotten_at.keys()}
    markers = _not_in(joined.messages, ours.messages) | _not_in(joined.parts, ours.parts) | sessions
    if not markers:
        return []
    values = {"ids": json.dumps(list(markers))}
    names = {"names": json.dumps({session: joined.names[session] for session in sessions.keys() & joined.names.keys()})}
    hits = [
        *index.execute(SQL["in_index"], values),
        *user.execute(SQL["in_user_db"], values),
        *source.execute(SQL["in_paths"], names),
    ]
    found: dict[int, set[int]] = {}
    for marker, session in hits:
        touched = found.setdefault(joined.leader(markers[marker]), set())
        if session is not None:
            touched.add(session)
    return [Held(forgotten, touched) for forgotten, touched in sorted(found.items())]


def adopt(
    root: Path, source: sqlite3.Connection, index: Connection, joined: Markers, ours: Markers, waiting: list[Held]
) -> int:
    """Store the new markers, but for those that wait for a yes. Returns how many sessions are newly forgotten."""
    waiting_for_yes = {item.forgotten for item in waiting}
    sessions = {session for session in joined.forgotten_at if joined.leader(session) not in waiting_for_yes}
    new_sessions = sessions - ours.forgotten_at.keys()
    new = joined.as_tombstones(sessions)
    has_new_markers = _not_in(new.messages, ours.messages) or _not_in(new.parts, ours.parts)
    later = _of(_not_in(joined.met_later, ours.met_later), sessions)
    for marker, _ in index.execute(SQL["in_index"], {"ids": json.dumps(list(later))}):
        later.pop(marker, None)
    if not (new_sessions or has_new_markers or later or joined.heirs - ours.heirs):
        return 0
    # As in `forget`, the rows in source.db do nothing until user.db marks their sessions.
    with durable_db.transaction(source):
        names = [{"session": session, "name": name} for session, name in joined.names.items() if session in sessions]
        source.executemany(SQL["add_name"], names)
        tombstones.add(source, new, met_later=False)
        tombstones.add(source, Tombstones(messages=later), met_later=True)
    with durable_db.connect(root, "user") as user, durable_db.transaction(user):
        marks = [{"session": session, "at": joined.forgotten_at[session]} for session in new_sessions]
        user.executemany(SQL["mark"], marks)
    tombstones.reconcile(root, source)
    return len({joined.leader(session) for session in new_sessions})
