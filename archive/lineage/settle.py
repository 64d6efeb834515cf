"""The lineage stage: bring each changed session's own row up to date with what it now contains."""

import logging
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
from . import families, projects, threads, titles, typed_prompts

logger = logging.getLogger(__name__)
SQL = statements(__file__)
BATCH_MESSAGES = 400_000
_SESSION_OVERHEAD = 20  # A session costs as much as this many messages, however few it has.
_NUMBERS_PER_DIGEST_STEP = 20_000
_INTEGER_ATTRIBUTES = {"parent", "spawned_by", "base", "leaf", "started_at", "cwd_of"}
# These go from what the parser said into the session's row as they are.
_COPIED_ATTRIBUTES = ("spawned_by", "base", "leaf", "agent", "cwd", "branch", "repository_url", "tool_version")


class Settled(NamedTuple):
    new: list[int]
    updated: list[int]
    sessions: int
    more: bool
    failed: dict[int, str]  # Sessions that met a bug, and where.


class _Digest(NamedTuple):
    messages: int
    hash: bytes


def pending(db: Connection) -> int:
    """Count the sessions that changed since they were last settled."""
    return int(scalar(db, SQL["count_pending"]))


def settle(root: Path, generation: Path, stall_seconds: float, skip: frozenset[int] = frozenset()) -> Settled:
    """Settle one bounded batch. The sessions in `skip` stay pending, unless a relative of theirs is settled."""
    with generations.writing(generation) as db, durable_db.connect(root, "source") as source:
        settler = _Settler(db, projects.Projects(source, db, stall_seconds))
        more = False
        failed: dict[int, str] = {}
        for (session,) in db.execute(SQL["pending"]).fetchall():
            if session in settler.done or session in skip:
                continue
            if settler.messages >= BATCH_MESSAGES:
                more = True
                break
            bug = generations.attempt(db, partial(settler.settle_family, session))
            if bug:
                logger.info("Could not settle session %016x: %s", session, bug)
                failed[session] = bug
        if settler.links_changed:
            families.link_roots(db)
        projects.pass_to_subagents(db, settler.done)
        settler.projects.save()
    logger.debug("Settled %d sessions, %d of them new", len(settler.done), len(settler.new))
    return Settled(settler.new, settler.updated, len(settler.done), more, failed)


class _Settler:
    """Settles sessions a family at a time, and keeps the batch's tally."""

    def __init__(self, db: Connection, known_projects: projects.Projects) -> None:
        self.db = db
        self.projects = known_projects
        self.done: set[int] = set()
        self.new: list[int] = []
        self.updated: list[int] = []
        self.messages = 0
        self.links_changed = False

    def settle_family(self, session: int) -> None:
        family = families.family_of(self.db, session)
        for member in family:
            typed_prompts.retire_if_transcribed(self.db, member)
        shares_messages = len(family) > 1
        inherits_from = families.assign_owners(self.db, family) if shares_messages else {}
        for member in family:
            self._settle(member, inherits_from.get(member), shares_messages)
        self.done.update(family)

    def _settle(self, session: int, inherits_from: int | None, shares_messages: bool) -> None:
        db = self.db
        key = {"session": session}
        given = self._attributes(session)
        is_document = given.get("relation") == "document"
        if is_document:
            given["leaf"] = scalar(db, SQL["latest_text"], key)

        [(old_hash, old_parent, had_side_branches)] = db.execute(SQL["before"], key).fetchall()
        [(is_merged, *layout)] = db.execute(SQL["layout"], key).fetchall()
        [(first_at, last_at, prompts, time_checksum)] = db.execute(SQL["span"], key).fetchall()
        own = _digest(db.execute(SQL["own_messages"], key))
        held = _digest(db.execute(SQL["held_messages"], key)) if shares_messages else own
        self.messages += held.messages + _SESSION_OVERHEAD

        side_branches = self._store_side_branches(session, given.get("leaf"), had_side_branches)
        title = titles.title_of(db, session, given.get("relation"), is_merged)
        project = self.projects.of(session, given.get("cwd"))
        parent = given.get("parent", inherits_from)
        started_at = min(filter(None, (first_at, given.get("started_at"))), default=None)
        if started_at is None and shares_messages:  # A fork that has added nothing yet.
            started_at = last_at = scalar(db, SQL["last_entry_time"], key)

        content_hash = sha256(normalize("NFC", title or "").encode() + held.hash).hexdigest()
        insight_inputs = (
            content_hash,
            parent,
            project,
            sorted(side_branches),
            layout,
            time_checksum,
            db.execute(SQL["usage_figures"], key).fetchall(),
            scalar(db, SQL["event_count"], key),
            sorted(given.items()),
        )
        row = {
            "session": session,
            "content_hash": content_hash,
            "input_hash": sha256(repr(insight_inputs).encode() + own.hash).hexdigest(),
            "parent": parent,
            "relation": given.get("relation", "fork") if parent or is_document else None,
            "title": title,
            "project": project.name,
            "repository": project.repository,
            "worktree": project.worktree,
            "started_at": started_at,
            "ended_at": max(last_at or 0, started_at or 0) or None,
            "messages": 0 if is_document else own.messages,
            "prompts": prompts or 0,
        }
        db.execute(SQL["settle"], row | {name: given.get(name) for name in _COPIED_ATTRIBUTES})

        if old_hash is None or parent != old_parent:
            self.links_changed = True
        if is_document:
            return
        if old_hash is None:
            self.new.append(session)
        elif content_hash != old_hash:
            self.updated.append(session)

    def _attributes(self, session: int) -> dict[str, Any]:
        """Read what the parsers said of the session, by name."""
        given: dict[str, Any] = dict(self.db.execute(SQL["attributes"], {"session": session}).fetchall())
        for name in given.keys() & _INTEGER_ATTRIBUTES:
            given[name] = int(given[name])
        if "cwd_of" in given and "cwd" not in given:
            given["cwd"] = scalar(self.db, SQL["cwd"], {"session": given["cwd_of"]})
        return given

    def _store_side_branches(self, session: int, leaf: int | None, had_some: bool) -> set[int]:
        if had_some:
            self.db.execute(SQL["clear_side_entries"], {"session": session})
        candidates = threads.entries_in_doubt(self.db, session, leaf)
        side_branches = threads.side_branches(candidates, leaf)
        self.db.executemany(SQL["add_side_entry"], [(session, entry) for entry in side_branches])
        return side_branches


def _digest(messages: Iterable[tuple[int, int]]) -> _Digest:
    """Count and hash (id, hash) rows, without holding them all in memory."""
    numbers = chain.from_iterable(messages)
    digest = sha256()
    count = 0
    while step := list(islice(numbers, _NUMBERS_PER_DIGEST_STEP)):
        digest.update(struct.pack(f"<{len(step)}q", *step))
        count += len(step) // 2
    return _Digest(count, digest.digest())
