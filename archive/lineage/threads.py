"""The order of a session's entries, and which of them its user last saw."""

import heapq
import json
from collections import defaultdict
from itertools import pairwise, starmap

from msgspec import Struct

from ..store.generations import Connection
from ..store.statements import statements

SQL = statements(__file__)
ROOT = 0
LONG_SESSION = 5000  # Entries.


class Entry(Struct, order=True, gc=False):
    id: int
    parent: int | None
    previous: int | None
    position: int
    at: int | None
    glued: bool
    depth: int


# An entry after its time and position, by which it sorts.
_Step = tuple[int, int, Entry]


def entries_in_order(db: Connection, session: int) -> list[Entry]:
    """Read all of the session's entries, in the order in which they happened."""
    rows = db.execute(SQL["entries"], {"session": session})
    return in_order(list(starmap(Entry, rows)))


def in_order(entries: list[Entry]) -> list[Entry]:
    """Order entries that come sorted by position.

    Order within a file is kept, as timestamps can step backwards. Time only merges what different files hold.
    """
    if _is_one_chain(entries):
        return entries
    known = {entry.id for entry in entries}
    followers: dict[int | None, list[_Step]] = defaultdict(list)
    for entry in entries:
        before = entry.parent if entry.depth and entry.parent is not None else entry.previous
        if before not in known:
            # A summary with no time, which took the place of a file's start, waits for all that can go.
            is_summary = entry.depth and entry.glued and entry.parent is None and not entry.at
            before = -entry.id if is_summary else None
        followers[before].append((entry.at or 0, entry.position, entry))

    ready = sorted(followers.pop(None, []))
    ordered: dict[int, Entry] = {}
    # A shortened file links past the lines that it lost, so an entry also waits for its parent while others can go.
    waiting: dict[int | None, list[_Step]] = defaultdict(list)
    while ready or waiting or followers:
        is_stuck = not ready  # A parent was written after its child, or files disagree on the order.
        if is_stuck:
            blocked = waiting or followers
            ready = sorted(blocked.pop(next(iter(blocked))))
        step = heapq.heappop(ready)
        _, _, entry = step
        if not is_stuck and entry.parent in known and entry.parent not in ordered:
            waiting[entry.parent].append(step)
            continue
        ordered[entry.id] = entry
        for follower in (*followers.pop(entry.id, ()), *waiting.pop(entry.id, ())):
            heapq.heappush(ready, follower)
    return list(ordered.values())


def _is_one_chain(entries: list[Entry]) -> bool:
    return all(
        entry.previous == before.id and (not entry.depth or entry.parent == before.id)
        for before, entry in pairwise(entries)
    )


def side_branches(ordered: list[Entry], leaf: int | None) -> set[int]:
    """Find the entries that were regenerated, edited away or rewound. Without a `leaf`, the main path ends last."""
    places = {entry.id: place for place, entry in enumerate(ordered)}
    parents: dict[int, int] = {}
    before = ROOT
    for entry in ordered:  # A link to nothing continues from the line before.
        parents[entry.id] = entry.parent if entry.parent == ROOT or entry.parent in places else before
        before = entry.id

    step = leaf if leaf in places else _last_step(ordered, places, parents)
    main_path = {ROOT}
    earliest = len(ordered)
    while step != ROOT:
        main_path.add(step)
        earliest = min(earliest, places[step])
        step = parents[step]
        if step != ROOT and step in main_path:  # A cycle goes on from the line before it.
            step = ordered[earliest - 1].id if earliest else ROOT
    for entry in ordered:
        if entry.glued and parents[entry.id] in main_path:
            main_path.add(entry.id)
    return places.keys() - main_path


def _last_step(ordered: list[Entry], places: dict[int, int], parents: dict[int, int]) -> int:
    """Find the end of the main path, where the provider names none."""
    if not ordered:
        return ROOT
    last = next((entry for entry in reversed(ordered) if not entry.glued), ordered[-1]).id
    # A reply can come before its prompt in the file.
    earlier_children = {parents[entry.id]: entry.id for entry in ordered[: places[last]] if not entry.glued}
    while last in earlier_children:
        last = earlier_children.pop(last)
    return last


def entries_in_doubt(db: Connection, session: int, leaf: int | None) -> list[Entry]:
    """Read enough of the session, in order, to find its side branches. For a straight chain, that is nothing."""
    key = {"session": session}
    [(count, is_one_log, may_branch, last_step)] = db.execute(SQL["shape"], key | {"leaf": leaf}).fetchall()
    if not may_branch:
        return []
    if count < LONG_SESSION or not is_one_log or leaf is not None:
        return entries_in_order(db, session)
    # In a log, only a line that some link jumps over can be left aside.
    jumps = sorted([*db.execute(SQL["jumps"], key), (last_step or 0, count - 1)])
    positions: list[int] = []
    for start, end in jumps:
        first_new = max(start, positions[-1] + 1) if positions else start
        positions += range(first_new, end + 1)
    rows = db.execute(SQL["entries_at"], key | {"positions": json.dumps(positions)})
    return list(starmap(Entry, rows))
