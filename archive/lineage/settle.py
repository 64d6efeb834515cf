"""The lineage stage: bring each changed session's own row up to date with what it now contains."""

import struct
from collections.abc import Iterable
from functools import partial
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from ..store import durable_db, generations
from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import families, projects, threads

SQL = statements(__file__)
BATCH_MESSAGES = 400_000
TITLE_LENGTH = 120
_SUMMARY_WEIGHT = 2  # Among a session's titles, that of a summary written for one of its messages.


class Settled(NamedTuple):
    new: list[int]
    updated: list[int]
    sessions: int
    more: bool
    failed: dict[int, str]  # Sessions that met a bug, and where.


def pending(db: Connection) -> int:
    return int(scalar(db, SQL["count_owed"]))


def settle(root: Path, generation: Path, stall_seconds: float, skip: frozenset[int] = frozenset()) -> Settled:
    """One bounded batch. The sessions in `skip` stay owed, unless a relative of theirs is settled."""
    with generations.writing(generation) as db, durable_db.connect(root, "source") as source:
        settler = _Settler(db, projects.Projects(source, db, stall_seconds))
        more = False
        failed: dict[int, str] = {}
        for (session,) in db.execute(SQL["owed"]).fetchall():
            if session in settler.done or session in skip:
                continue
            if more := settler.messages >= BATCH_MESSAGES:
                break
            if bug := generations.attempt(db, partial(settler.settle_family, session)):
                failed[session] = bug
        if settler.relink:
            families.link_roots(db)
        settler.projects.save()
        return Settled(settler.new, settler.updated, len(settler.done), more, failed)


class _Settler:
    def __init__(self, db: Connection, known_projects: projects.Projects) -> None:
        self.db = db
        self.projects = known_projects
        self.done: set[int] = set()
        self.new: list[int] = []
        self.updated: list[int] = []
        self.messages, self.relink = 0, False

    def settle_family(self, session: int) -> None:
        family = families.family_of(self.db, session)
        inherits_from = families.assign_owners(self.db, family) if len(family) > 1 else {}
        for member in family:
            self._settle(member, inherits_from.get(member), len(family) > 1)
        self.done.update(family)

    def _settle(self, session: int, inherits_from: int | None, shares: bool) -> None:
        db = self.db
        attributes = db.execute(SQL["attributes"], (session,)).fetchall()
        given: dict[str, Any] = {name: value for name, value, _ in attributes}
        for name in given.keys() & {"parent", "spawned_by", "base", "leaf", "started_at"}:
            given[name] = int(given[name])
        if "cwd_of" in given:
            given.setdefault("cwd", scalar(db, SQL["cwd_of"], (int(given["cwd_of"]),)))
        old_hash, old_parent, had_sides = db.execute(SQL["before"], (session,)).fetchall()[0]
        own_count, own = _digest(db.execute(SQL["own_messages"], (session,)))
        held_count, held = _digest(db.execute(SQL["held_messages"], (session,))) if shares else (own_count, own)
        is_merged, *layout = db.execute(SQL["layout"], (session,)).fetchall()[0]
        first, last, prompts, times = db.execute(SQL["span"], (session,)).fetchall()[0]
        self.messages += held_count + 20

        sides = self._sides(session, given.get("leaf"), had_sides)
        title = self._title(session, attributes, is_merged)
        parent = given.get("parent", inherits_from)
        relation = given.get("relation", "fork") if parent else None
        project = self.projects.of(session, given.get("cwd"))
        content = sha256(normalize("NFC", title or "").encode() + held).hexdigest()
        figures = db.execute(SQL["usage_figures"], (session,)).fetchall()
        inputs = repr((content, parent, project, sorted(sides), layout, times, figures, sorted(given.items()))).encode()
        started = min(filter(None, (first, given.get("started_at"))), default=None)
        if started is None and shares:
            started = last = scalar(db, SQL["last_entry_time"], (session,))
        db.execute(
            SQL["settle"],
            (
                session,
                content,
                sha256(inputs + own).hexdigest(),
                parent,
                relation,
                given.get("spawned_by"),
                given.get("base"),
                given.get("leaf"),
                given.get("agent"),
                title,
                given.get("cwd"),
                *project,
                given.get("branch"),
                given.get("repository_url"),
                started,
                max(last or 0, started or 0) or None,
                own_count,
                prompts or 0,
            ),
        )
        self.relink = self.relink or old_hash is None or parent != old_parent
        if content != old_hash:
            (self.updated if old_hash else self.new).append(session)

    def _sides(self, session: int, leaf: int | None, had_sides: bool) -> set[int]:
        if had_sides:
            self.db.execute(SQL["clear_sides"], (session,))
        sides = threads.side_branches(threads.entries_in_doubt(self.db, session, leaf), leaf)
        self.db.executemany(SQL["add_side"], [(session, entry) for entry in sides])
        return sides

    def _title(self, session: int, attributes: list[Any], is_merged: bool) -> str | None:
        given, weight = next(((value, weight) for name, value, weight in attributes if name == "title"), (None, 0))
        summary = scalar(self.db, SQL["leaf_title"], (session,)) if weight < _SUMMARY_WEIGHT else None
        if title := summary or given:
            return " ".join(title.split())
        if any(row[:2] == ("relation", "compaction") for row in attributes):
            return "Compaction summary"
        values = (session, is_merged)
        prompt = scalar(self.db, SQL["first_prompt"], values) or scalar(self.db, SQL["first_words"], values)
        words = " ".join((prompt or "").split())
        return (words if len(words) <= TITLE_LENGTH else words[: TITLE_LENGTH - 1].rstrip() + "…") or None


def _digest(messages: Iterable[tuple[int, int]]) -> tuple[int, bytes]:
    """How many (id, hash) rows there are, and their hash. They are never all held at once."""
    numbers, count, digest = chain.from_iterable(messages), 0, sha256()
    while some := list(islice(numbers, 20_000)):
        digest.update(struct.pack(f"<{len(some)}q", *some))
        count += len(some) // 2
    return count, digest.digest()
