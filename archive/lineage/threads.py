"""The order of a session's entries, and which of them its user last saw."""

import heapq
import json
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
ROOT = 0
LONG_SESSION = 5000  # Entries.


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
    places = {entry.id: place for place, entry in enumerate(ordered)}
    parents: dict[int, int] = {}
    before = ROOT
    for entry in ordered:
        parents[entry.id] = entry.parent if entry.parent == ROOT or entry.parent in places else before
        before = entry.id
    if leaf not in places:
        leaf = next((entry.id for entry in reversed(ordered) if not entry.glued), before)
        written_early = {parents[entry.id]: entry.id for entry in ordered[: places.get(leaf, 0)] if not entry.glued}
        while leaf in written_early:  # A reply can come before its prompt in the file.
            leaf = written_early.pop(leaf)
    main, earliest = {ROOT}, len(ordered)
    while leaf != ROOT:
        main.add(leaf)
        earliest, leaf = min(earliest, places[leaf]), parents[leaf]
        if leaf != ROOT and leaf in main:  # A cycle goes on from the line before it.
            leaf = ordered[earliest - 1].id if earliest else ROOT
    for entry in ordered:
        if entry.glued and parents[entry.id] in main:
            main.add(entry.id)
    return places.keys() - main


def entries_in_doubt(db: Connection, session: int, leaf: int | None) -> list[Entry]:
    """Enough of the session, in order, to find its side branches. For the usual straight chain, that is nothing."""
    count, is_one_log, may_branch, last_step = db.execute(SQL["shape"], (session, leaf)).fetchall()[0]
    if not may_branch:
        return []
    if count < LONG_SESSION or not is_one_log or leaf is not None:
        return entries_in_order(db, session)
    # In a log, only a line that some link jumps over can be left aside.
    jumps = sorted([*db.execute(SQL["jumps"], (session,)), (last_step or 0, count - 1)])
    positions: list[int] = []
    for start, end in jumps:
        positions += range(max(start, positions[-1] + 1) if positions else start, end + 1)
    return list(map(Entry._make, db.execute(SQL["entries_at"], (session, json.dumps(positions)))))
