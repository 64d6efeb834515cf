"""The order in which a session's messages are read, and its side branches."""

import json
from itertools import filterfalse, starmap
from typing import NamedTuple

from ..errors import NotFoundError
from ..lineage import resuming, threads
from ..store.generations import Connection
from ..store.lookup import id_range
from ..store.statements import statements

SQL = statements(__file__)


class Outline(NamedTuple):
    """A session's messages in reading order. A side branch goes by the id of its first entry."""

    order: list[int]
    branch_of: dict[int, int]  # For each entry off the main path.
    forks: dict[int, int | None]  # The last message before each branch, on the main path or on another branch.

    def of(self, branch: int | None) -> list[int]:
        """Return the messages of one side branch, or for None those of the main path."""
        if branch is None:
            return list(filterfalse(self.branch_of.__contains__, self.order)) if self.branch_of else self.order
        return [message for message in self.off_main_path() if self.branch_of[message] == branch]

    def off_main_path(self) -> list[int]:
        return list(filter(self.branch_of.__contains__, self.order)) if self.branch_of else []

    def way_back(self, message: int) -> list[int]:
        """Return a message, and each message that its branch forks off from on the way to the main path."""
        way = [message]
        while way[-1] in self.branch_of:
            fork = self.forks[self.branch_of[way[-1]]]
            if fork is None:
                break
            way.append(fork)
        return way

    def find(self, prefix: str) -> int:
        """Return the first message whose id starts with `prefix`."""
        low, high = id_range(prefix)
        for message in self.order:
            if low <= message <= high:
                return message
        raise NotFoundError(f"This session has no message {prefix!r}.")


class _Part(NamedTuple):
    """What one session adds to a transcript."""

    entries: list[threads.Entry]
    side_entries: set[int]


def _parts(db: Connection, session: int) -> list[_Part]:
    """Return a part for each ancestor whose history was not copied, and last the session's own."""
    parts = []
    visited = set()
    fork_entry = None
    fork_time = None
    while session not in visited:
        rows = db.execute(SQL["continuation"], {"session": session}).fetchall()
        if not rows:
            break
        visited.add(session)
        leaf, parent, base, started_at = rows[0]
        entries = threads.entries_in_order(db, session)
        if fork_entry is not None:
            entries = _before_fork(entries, fork_entry, fork_time)
        parts.append(_Part(entries, threads.side_branches(entries, leaf)))
        if base is None:
            break
        session = parent
        fork_entry = base
        fork_time = started_at
    return parts[::-1]


def _before_fork(entries: list[threads.Entry], fork_entry: int, fork_time: int | None) -> list[threads.Entry]:
    """Cut at the entry that the fork names, or by time if the archive lacks that entry."""
    ids = [entry.id for entry in entries]
    if fork_entry in ids:
        return entries[: ids.index(fork_entry) + 1]
    return [entry for entry in entries if (entry.at or 0) <= (fork_time or 0)]


def outline(db: Connection, session: int) -> Outline:
    """Put the session's messages in order, inherited history first."""
    order = resuming.reading_order(db, session)
    if order is None:
        return _outline_of(db, _parts(db, session))
    key = {"session": session}
    entries = list(starmap(threads.Entry, db.execute(SQL["around_side_entries"], key)))
    side_entries = {entry for (entry,) in db.execute(SQL["side_entries"], key)}
    return _outline_of(db, [_Part(entries, side_entries)])._replace(order=order)


def _outline_of(db: Connection, parts: list[_Part]) -> Outline:
    ids = list(dict.fromkeys(entry.id for part in parts for entry in part.entries))
    rows = db.execute(SQL["not_messages"], {"entries": json.dumps(sorted(ids))})
    links = {entry for (entry,) in rows}
    branch_of: dict[int, int] = {}
    forks: dict[int, int | None] = {}
    last_main = None
    for entries, side_entries in parts:
        last_message_at: dict[int | None, int | None] = {threads.ROOT: last_main}
        step_of: dict[int | None, int | None] = {}  # For a glued side entry, the entry that it belongs to.
        continued: set[int | None] = set()
        previous = threads.ROOT
        for entry in entries:
            if entry.id in side_entries:
                parent = entry.parent if entry.parent in last_message_at else previous
                step = step_of.get(parent, parent)
                is_alternative = step in continued and not entry.glued
                if entry.glued:
                    step_of[entry.id] = step
                else:
                    continued.add(step)
                branch = entry.id if is_alternative else branch_of.get(parent or threads.ROOT, entry.id)
                branch_of[entry.id] = branch
                forks.setdefault(branch, last_message_at[parent])
                last_message_at[entry.id] = last_message_at[parent] if entry.id in links else entry.id
            else:
                branch_of.pop(entry.id, None)
                if entry.id not in links:
                    last_main = entry.id
                last_message_at[entry.id] = last_main
            previous = entry.id
    return Outline([entry for entry in ids if entry not in links], branch_of, forks)
