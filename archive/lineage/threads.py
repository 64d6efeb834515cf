"""The order of a session's entries, and which of them its user last saw."""

import heapq
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from threadkeep.archive.store.derived import Connection
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
ROOT = 0


class Entry(NamedTuple):
    id: int
    parent: int | None
    previous: int | None
    position: int
    at: int | None
    glued: bool
    depth: int


def entries_in_order(db: Connection, session: int) -> list[Entry]:
    return in_order(list(map(Entry._make, db.execute(SQL["entries"], (session,)))))


def in_order(entries: list[Entry]) -> list[Entry]:
    """Order within a file is kept, as timestamps step backwards; time only merges what different files hold.

    `entries` come sorted by position.
    """
    if all(b.previous == a.id and (not b.depth or b.parent == a.id) for a, b in pairwise(entries)):
        return entries
    known = {entry.id for entry in entries}
    followers: dict[int | None, list[tuple[int, int, Entry]]] = defaultdict(list)
    for entry in entries:
        before = entry.parent if entry.depth and entry.parent is not None else entry.previous
        followers[before if before in known else None].append((entry.at or 0, entry.position, entry))
    ready = sorted(followers.pop(None, []))
    ordered: dict[int, Entry] = {}
    # A shortened file links past the lines that it lost, so an entry also waits for its parent while others can go.
    waiting: dict[int | None, list[tuple[int, int, Entry]]] = defaultdict(list)
    while ready or waiting or followers:
        if stuck := not ready:  # A parent that was written after its child, or files that disagree on the order.
            held = waiting or followers
            ready = sorted(held.pop(next(iter(held))))
        step = heapq.heappop(ready)
        entry = step[2]
        if not stuck and entry.parent in known and entry.parent not in ordered:
            waiting[entry.parent].append(step)
            continue
        ordered[entry.id] = entry
        for follower in (*followers.pop(entry.id, ()), *waiting.pop(entry.id, ())):
            heapq.heappush(ready, follower)
    return list(ordered.values())


def side_branches(ordered: list[Entry], leaf: int | None) -> set[int]:
    """The entries that were regenerated, edited away or rewound. Without a `leaf`, the main path ends last."""
    known = {entry.id for entry in ordered}
    parents: dict[int, int] = {}
    before = ROOT
    for entry in ordered:
        parents[entry.id] = entry.parent if entry.parent == ROOT or entry.parent in known else before
        before = entry.id
    if leaf not in known:
        leaf = next((entry.id for entry in reversed(ordered) if not entry.glued), before)
    earlier = {b.id: a.id for a, b in pairwise(ordered)}
    main = {ROOT}
    while leaf not in main:
        main.add(leaf)
        above = parents[leaf]
        leaf = earlier.get(leaf, ROOT) if above != ROOT and above in main else above  # A cycle is a link to nothing.
    for entry in ordered:
        if entry.glued and parents[entry.id] in main:
            main.add(entry.id)
    return known - main


def may_branch(db: Connection, session: int, leaf: int | None) -> bool:
    """False for the usual session, one straight chain, without loading it."""
    return bool(db.execute(SQL["may_branch"], (session, leaf)).fetchall()[0][0])
