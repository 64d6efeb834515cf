"""The order in which a session's messages are read, and its side branches."""

import json
from typing import NamedTuple

from ..errors import NotFoundError
from ..lineage import threads
from ..store.generations import Connection
from ..store.lookup import id_range
from ..store.statements import statements

SQL = statements(__file__)


class Outline(NamedTuple):
    """A session's messages in reading order, and for each one off the main path, its branch's first entry."""

    order: list[int]
    branch_of: dict[int, int]
    forks: dict[int, int | None]  # The last message of the main path before each branch.

    def of(self, branch: int | None) -> list[int]:
        return [message for message in self.order if self.branch_of.get(message) == branch]

    def find(self, prefix: str) -> int:
        low, high = id_range(prefix)
        if (found := next((message for message in self.order if low <= message <= high), None)) is None:
            raise NotFoundError(f"This session has no message {prefix!r}.")
        return found


def _parts(db: Connection, session: int) -> list[tuple[list[threads.Entry], set[int]]]:
    """The entries and side entries of each ancestor whose history was not copied, and last those of the session."""
    parts, visited = [], set()
    cut = cut_time = None
    while session not in visited and (rows := db.execute(SQL["continuation"], (session,)).fetchall()):
        visited.add(session)
        leaf, parent, base, started_at = rows[0]
        ordered = threads.entries_in_order(db, session)
        if cut is not None:  # Only what came before the fork.
            ids = [entry.id for entry in ordered]
            ordered = (
                ordered[: ids.index(cut) + 1] if cut in ids else [e for e in ordered if (e.at or 0) <= (cut_time or 0)]
            )
        parts.append((ordered, threads.side_branches(ordered, leaf)))
        if base is None:
            break
        session, cut, cut_time = parent, base, started_at
    return parts[::-1]


def outline(db: Connection, session: int) -> Outline:
    parts = _parts(db, session)
    entries = list(dict.fromkeys(entry.id for ordered, _ in parts for entry in ordered))
    links = {entry for (entry,) in db.execute(SQL["not_messages"], (json.dumps(sorted(entries)),))}
    found, last = Outline([entry for entry in entries if entry not in links], {}, {}), None
    for ordered, sides in parts:
        last_at: dict[int | None, int | None] = {threads.ROOT: last}
        before = threads.ROOT
        for entry in ordered:
            if entry.id in sides:
                parent = entry.parent if entry.parent in last_at else before
                branch = found.branch_of[entry.id] = found.branch_of.get(parent or threads.ROOT, entry.id)
                found.forks.setdefault(branch, last_at[parent])
            else:
                found.branch_of.pop(entry.id, None)
                last = last if entry.id in links else entry.id
            last_at[entry.id], before = last, entry.id
    return found
