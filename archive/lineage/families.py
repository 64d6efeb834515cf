"""Sessions that hold messages in common: who owns each, and who was forked from whom."""

import json
from collections.abc import Iterator

from ..store.generations import Connection, scalar
from ..store.statements import statements

SQL = statements(__file__)
_OWNED_TABLES = ("copies", "calls", "usage", "events")


def family_of(db: Connection, session: int) -> list[int]:
    """List the session and all that are connected to it by messages in common."""
    return [member for (member,) in db.execute(SQL["family"], {"session": session})]


def assign_owners(db: Connection, family: list[int]) -> dict[int, int]:
    """Give every shared row to the eldest session that holds it.

    Returns, for each member that inherits messages, the owner of the last one that it inherits.
    """
    held = {member: db.execute(SQL["held"], {"session": member}).fetchall() for member in family}
    # Where two histories part, the one that stops there, or else goes on first, is the original.
    by_history = sorted(family, key=lambda member: (held[member], member))
    owners: dict[int, int] = {}
    inherits_from = {}
    for member in _ancestors_first(db, by_history):
        for _, entry in held[member]:
            owner = owners.setdefault(entry, member)
            if owner != member:
                inherits_from[member] = owner

    members = {"sessions": json.dumps(family)}
    for table in _OWNED_TABLES:
        rows = db.execute(SQL[f"{table}_anchors"], members).fetchall()
        moves = [(owners[anchor], row) for row, anchor, holder in rows if owners.get(anchor, holder) != holder]
        db.executemany(SQL[f"move_{table}"], moves)
    return inherits_from


def _ancestors_first(db: Connection, members: list[int]) -> Iterator[int]:
    """Keep the order, but put each member after the ancestors that its source names."""
    family = set(members)
    placed = set()
    for member in members:
        ancestry = []
        session: int | None = member
        while session is not None and session not in placed:
            placed.add(session)
            ancestry.append(session)
            session = scalar(db, SQL["declared_parent"], {"session": session})
        yield from (ancestor for ancestor in reversed(ancestry) if ancestor in family)


def link_roots(db: Connection) -> None:
    """Set each session's parent and root. The sessions of a cycle get no parent, and `problems` lists them."""
    links = db.execute(SQL["links"]).fetchall()
    parents = {session: claimed for session, claimed, is_archived, _, _ in links if is_archived}
    roots, in_cycles = _find_roots(parents)
    changes = []
    for session, claimed, _, old_parent, old_root in links:
        parent = None if session in in_cycles else claimed
        root = roots.get(session, session)
        if parent != old_parent or root != old_root:
            changes.append({"session": session, "parent": parent, "root": root})
    db.executemany(SQL["link"], changes)


def _find_roots(parents: dict[int, int]) -> tuple[dict[int, int], set[int]]:
    """Return each session's root, and the sessions that are in a cycle. Each of those is its own root."""
    roots: dict[int, int] = {}
    in_cycles: set[int] = set()
    for start in parents:
        steps: dict[int, int] = {}  # How far up from `start` each session is.
        session = start
        while session in parents and session not in roots and session not in steps:
            steps[session] = len(steps)
            session = parents[session]
        if session in steps:
            cycle = list(steps)[steps[session] :]
            in_cycles.update(cycle)
            roots.update((member, member) for member in cycle)
        root = roots.setdefault(session, session)
        for member in steps:
            roots.setdefault(member, root)
    return roots, in_cycles
