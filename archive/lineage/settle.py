"""The lineage stage: bring each changed session's own row up to date with what it now contains."""

import logging
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from ..store import durable_db, generations
from ..store.generations import Connection, scalar
from ..store.statements import statements
from . import families, projects, rekeyed, remainders, resuming, retellings, threads, titles, totals, typed_prompts
from .resuming import Findings

logger = logging.getLogger(__name__)
SQL = statements(__file__)
BATCH_MESSAGES = 400_000
_SESSION_OVERHEAD = 20  # A session costs as much as this many messages, however few it has.
_CHECKSUM_LIMIT = 1 << 63
_INTEGER_ATTRIBUTES = {"parent", "spawned_by", "base", "leaf", "started_at", "cwd_of"}
# These go from what the parser said into the session's row as they are.
_COPIED_ATTRIBUTES = ("spawned_by", "base", "leaf", "agent", "cwd", "branch", "repository_url", "tool_version")


class Settled(NamedTuple):
    new: list[int]
    updated: list[int]
    sessions: int
    more: bool
    failed: dict[int, str]  # Sessions that met a bug, and where.


def pending(db: Connection) -> int:
    """Count the sessions that changed since they were last settled."""
    return int(scalar(db, SQL["count_pending"]))


def settle(root: Path, generation: Path, stall_seconds: float, skip: frozenset[int] = frozenset()) -> Settled:
    """Settle one bounded batch.

    The sessions in `skip` stay pending, unless they have a resume point, or a relative of theirs is settled.
    """
    with generations.writing(generation) as db, durable_db.connect(root, "source") as source:
        settler = _Settler(db, projects.Projects(source, db, stall_seconds))
        waiting = skip - settler.resumable
        more = False
        failed: dict[int, str] = {}
        for (session,) in db.execute(SQL["pending"]).fetchall():
            if session in settler.done or session in waiting:
                continue
            if settler.messages >= BATCH_MESSAGES:
                more = True
                break
            bug = generations.attempt(db, partial(settler.settle_family, session))
            if bug:
                logger.info("Could not settle session %016x: %s", session, bug)
                failed[session] = bug
        titles.index_words(db, settler.retitled)
        if settler.links_changed:
            families.link_roots(db)
        projects.pass_to_subagents(db, settler.done)
        settler.projects.save()
    logger.debug("Settled %d sessions, %d of them new", len(settler.done), len(settler.new))
    return Settled(settler.new, settler.updated, len(settler.done), more or settler.has_reopened, failed)


class _Settler:
    """Settles sessions a family at a time, and keeps the batch's tally."""

    def __init__(self, db: Connection, known_projects: projects.Projects) -> None:
        self.db = db
        self.projects = known_projects
        self.resumable = resuming.sessions(db)
        self.done: set[int] = set()
        self.new: list[int] = []
        self.updated: list[int] = []
        self.retitled: list[titles.Change] = []
        self._retitled_in_family: list[titles.Change] = []  # They count only if the family meets no bug.
        self.messages = 0
        self.links_changed = False
        self.has_reopened = False

    def settle_family(self, session: int) -> None:
        family = families.family_of(self.db, session)
        self._retitled_in_family = []
        for member in family:
            typed_prompts.retire_if_transcribed(self.db, member)
            retellings.retire_poorer_forms(self.db, member)
        if self.resumable.isdisjoint(family) or not self._settle_appends(family):
            shares_messages = len(family) > 1
            inherits_from = families.assign_owners(self.db, family) if shares_messages else {}
            for member in family:
                remainders.bill(self.db, member, family)
                self._settle_whole(member, inherits_from.get(member), shares_messages)
        self.retitled += self._retitled_in_family
        self.done.update(family)

    def _settle_appends(self, family: list[int]) -> bool:
        """Settle the members that changed, if each has only gone on from its resume point."""
        db = self.db
        changed = [member for member in family if scalar(db, SQL["has_changed"], {"session": member})]
        before = {}
        for session in changed:
            findings = resuming.findings_before_append(db, session, family)
            given = self._attributes(session) if findings else {}
            if findings is None or given.keys() & {"leaf", "base"}:
                return False
            if rekeyed.may_still_copy(given, findings.totals.last_at):
                return False
            [(_, old_parent, _, _)] = db.execute(SQL["before"], {"session": session}).fetchall()
            if given.get("parent", findings.inherits_from) != old_parent:  # It has a say in who owns what.
                return False
            before[session] = (given, findings)
        for session, (given, findings) in before.items():
            remainders.bill(db, session, family)
            more = totals.of_append(db, session)
            given_title = titles.given_title(db, session)
            may_change = more.messages and not (findings.totals.prompts and titles.is_request(findings.title))
            if may_change or given_title != findings.given_title:
                findings.title = titles.title_of(db, session, given_title, given.get("relation"), is_one_log=True)
            findings.given_title = given_title
            findings.totals += more
            self.messages += more.entries + _SESSION_OVERHEAD
            self._store(session, given, findings)
            resuming.advance(db, session, findings)
        return True

    def _settle_whole(self, session: int, inherits_from: int | None, shares_messages: bool) -> None:
        db = self.db
        key = {"session": session}
        given = self._attributes(session)
        given_title = titles.given_title(db, session) if "title" in given else None
        rekeyed.set_aside_copies(db, session, given)
        if given.get("relation") == "document":
            given["leaf"] = scalar(db, SQL["latest_text"], key)
        findings = Findings(
            totals=totals.of_session(db, session, shares_messages),
            inherits_from=inherits_from,
            side_checksum=sum(self._store_side_branches(session, given.get("leaf"))) % _CHECKSUM_LIMIT,
            title=titles.title_of(db, session, given_title, given.get("relation"), is_one_log=False),
            given_title=given_title,
        )
        self.messages += findings.totals.entries + _SESSION_OVERHEAD
        self._store(session, given, findings)
        resuming.save(db, session, findings)

    def _store(self, session: int, given: dict[str, Any], findings: Findings) -> None:
        """Write the session's own row."""
        db = self.db
        key = {"session": session}
        is_document = given.get("relation") == "document"
        sums = findings.totals
        [(old_hash, old_parent, old_title, old_end)] = db.execute(SQL["before"], key).fetchall()
        project = self.projects.of(session, given.get("cwd"))
        parent = given.get("parent", findings.inherits_from)
        last_at = sums.last_at
        started_at = min(filter(None, (sums.first_at, given.get("started_at"))), default=None)
        if started_at is None and sums.held_digest != sums.own_digest:  # A fork that has added nothing yet.
            started_at = last_at = scalar(db, SQL["last_entry_time"], key)

        content_hash = sha256(normalize("NFC", findings.title or "").encode() + sums.held_digest).hexdigest()
        events = scalar(db, SQL["event_count"], key)
        insight_inputs = (content_hash, parent, project, findings.side_checksum, sums, events, sorted(given.items()))
        row = {
            "session": session,
            "content_hash": content_hash,
            "input_hash": sha256(repr(insight_inputs).encode()).hexdigest(),
            "parent": parent,
            "relation": given.get("relation", "fork") if parent or is_document else None,
            "title": findings.title,
            "project": project.name,
            "repository": project.repository,
            "worktree": project.worktree,
            "started_at": started_at,
            "ended_at": max(last_at or 0, started_at or 0) or None,
            "messages": 0 if is_document else sums.messages,
            "prompts": sums.prompts,
        }
        db.execute(SQL["settle"], row | {name: given.get(name) for name in _COPIED_ATTRIBUTES})

        if findings.title != old_title:
            self._retitled_in_family.append(titles.Change(session, old_title, findings.title))
        if old_hash is None or parent != old_parent:
            self.links_changed = True
        if is_document or content_hash == old_hash:
            return
        if old_hash is None:
            self.new.append(session)
        else:
            self.updated.append(session)
        self.has_reopened |= rekeyed.reopen_forks(db, session, old_end)

    def _attributes(self, session: int) -> dict[str, Any]:
        """Read what the parsers said of the session, by name."""
        given: dict[str, Any] = dict(self.db.execute(SQL["attributes"], {"session": session}).fetchall())
        for name in given.keys() & _INTEGER_ATTRIBUTES:
            given[name] = int(given[name])
        if "cwd_of" in given and "cwd" not in given:
            given["cwd"] = scalar(self.db, SQL["cwd"], {"session": given["cwd_of"]})
        return given

    def _store_side_branches(self, session: int, leaf: int | None) -> set[int]:
        self.db.execute(SQL["clear_side_entries"], {"session": session})
        candidates = threads.entries_in_doubt(self.db, session, leaf)
        side_branches = threads.side_branches(candidates, leaf)
        self.db.executemany(SQL["add_side_entry"], [(session, entry) for entry in side_branches])
        return side_branches
