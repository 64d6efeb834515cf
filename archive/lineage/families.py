"""Sessions that hold messages in common: who owns each, and who was forked from whom."""

import json
from collections.abc import Iterator

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)


def family_of(db: Connection, session: int) -> list[int]:
    return [member for (member,) in db.execute(SQL["family"], (session,))]


def assign_owners(db: Connection, family: list[int]) -> dict[int, int]:
    """Give every shared row to the eldest session that holds it. Returns whom each member inherits from last."""
    held = {member: db.execute(SQL["held"], (member,)).fetchall() for member in family}
    # Where two histories part, the one that stops there, or else goes on first, is the original.
    eldest_first = _ancestors_first(db, sorted(family, key=lambda member: (held[member], member)))
    owners: dict[int, int] = {}
    sources = {}
    for member in eldest_first:
        for _, entry in held[member]:
            if (owner := owners.setdefault(entry, member)) != member:
                sources[member] = owner
    members = json.dumps(family)
    for table in ("copies", "calls", "usage", "events"):
        rows = db.execute(SQL[f"{table}_anchors"], (members,)).fetchall()
        moves = [(owners[anchor], row) for row, anchor, holder in rows if owners.get(anchor, holder) != holder]
        db.executemany(SQL[f"move_{table}"], moves)
    return sources


def _ancestors_first(db: Connection, members: list[int]) -> Iterator[int]:
    family, placed = set(members), set()
    for member in members:
        line = []
        session: int | None = member
        while session is not None and session not in placed:
            placed.add(session)
            line.append(session)
            session = scalar(db, SQL["declared_parent"], (session,))
        yield from (ancestor for ancestor in reversed(line) if ancestor in family)


def link_roots(db: Connection) -> None:
    """Set each session's parent and root. The sessions of a cycle get no parent, and `problems` lists them."""
    rows = db.execute(SQL["links"]).fetchall()
    claimed = {session: parent for session, parent, exists, *_ in rows if exists}
    roots: dict[int, int] = {}
    cyclic: set[int] = set()
    for start in claimed:
        line: dict[int, None] = {}
        session = start
        while session not in roots and session not in line and session in claimed:
            line[session] = None
            session = claimed[session]
        walked = list(line)
        if session in line:
            cycle = walked[walked.index(session) :]
            cyclic.update(cycle)
            roots.update((member, member) for member in cycle)
        root = roots.setdefault(session, session)
        for member in walked:
            roots.setdefault(member, root)
    wanted = (
        (None if session in cyclic else parent, roots.get(session, session), session, *now)
        for session, parent, _, *now in rows
    )
    db.executemany(SQL["link"], [row[:3] for row in wanted if row[:2] != row[3:]])
