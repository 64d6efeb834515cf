"""`forget`: work out what goes and what must stay, and write the markers. Passes do the rest."""

import json
import os
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from ...schemas.admin import Forgetting, SessionName
from ...schemas.records import scoped
from ..erasure import cleanup, versions
from ..erasure.traces import Traces
from ..errors import DamagedError
from ..ids import identity, public
from ..lineage import families, threads, unplaced_prompts
from ..pipeline import run, successor
from ..repair import blobs as blob_repair
from ..repair.backup_manifest import known_backups
from ..search.query import parse_query
from ..store import blobs, catalog, durable_db, generations, tombstones
from ..store.generations import Connection, scalar
from ..store.lookup import find_session
from ..store.statements import statements

SQL = statements(__file__)
_UNMISTAKABLE = re.compile(r"(?=.*\d)[\w-]{16,}", re.ASCII)  # An id that a path will not hold by chance.
_MOST_NAMES_SEARCHED = 50


class _SessionRow(NamedTuple):
    origin: str
    native_id: str
    title: str | None
    messages: int


def forget(root: Path, name: str, dry_run: bool, observer: run.Observer | None = None) -> Forgetting:
    with durable_db.connect(root, "source") as source:
        with run.begin(root, "forget", None, observer) as current:
            current.run()  # The plan is only as good as the index.
            with generations.reading(current.context.generation, search=True) as index:
                plan = _Plan(index, find_session(index, name))
                result = plan.describe(root, source)
                if dry_run:
                    return result
                for failure in current.outcome.unparsed:
                    if failure.is_damaged:  # An earlier index is kept for such a file, and it holds the session too.
                        raise _lost(failure.path)
                _require_sound(root, source, plan.versions_to_parse())
                plan.mark(root, source)
        with run.begin(root, "forget", None, observer) as current:
            current.run()
        left = [path for path in inseparable(source) if path in result.shared_files]
        backups = known_backups(source)  # One that an upgrade took has gone by now.
    return result.model_copy(update={"done": True, "inseparable_files": left, "backups": backups})


def _require_sound(root: Path, source: sqlite3.Connection, version_ids: set[int]) -> None:
    """The index loses all that these versions gave, so they must be there to be parsed again."""
    pieces = (piece for version in version_ids for piece in blobs.ranges(source, version))
    if all(blobs.sound_piece(root, piece) is not None for piece in pieces):
        return
    lost = blob_repair.heal(root, source).lost
    if lost:
        raise _lost(lost[0])


def _lost(path: str) -> DamagedError:
    advice = "Run `threadkeep doctor --repair`."
    return DamagedError(f"Part of {path} is lost, so the index cannot be built anew. {advice}")


def inseparable(source: sqlite3.Connection) -> list[str]:
    return [path for (path,) in source.execute(SQL["inseparable"])]


class _Plan:
    def __init__(self, index: Connection, session: int) -> None:
        self.index = index
        self.sessions = [session]
        self.inherited: dict[int, set[int]] = {}  # For each fork, the entries that it has from these sessions.
        self.new = tombstones.Tombstones()
        self._add_descendants()
        self._add_documents()
        held = set().union(*map(self._entries, self.sessions))
        relatives = {member for own in self.sessions for member in families.family_of(index, own)}
        for relative in sorted(relatives - set(self.sessions)):
            shared = self._entries(relative) & held
            if shared:
                self.inherited.setdefault(relative, set()).update(shared)
        spills = [(spill, message) for spill, message in index.execute(SQL["spills"]) if message in held]
        for fork, entries in self.inherited.items():
            key = self._key(fork)
            if key:
                self._let_inherit([spill for spill, message in spills if message in entries], key)
        going = held.difference(*self.inherited.values())
        attached = index.execute(SQL["attached"]).fetchall()
        self.used_assets = {asset for asset, message in attached if message not in going}
        self.new.parts = {asset: session for asset, _ in attached if asset not in self.used_assets}
        self.new.messages = dict.fromkeys([*going, *self.sessions, *self._title_digests()], session)
        self.new.messages |= dict.fromkeys(map(tombstones.exact_marker, self.sessions), session)
        self.typed = unplaced_prompts.place(index, self.sessions, going)
        self.new.messages |= dict.fromkeys(unplaced_prompts.markers(self.typed.certain), session)
        self.new.messages |= dict.fromkeys(unplaced_prompts.markers_of_prompts(index, going), session)
        # A session is also forgotten under the ids that earlier parsers gave it, to which notes may be tied.
        former = index.execute(SQL["former_ids"], {"sessions": json.dumps(self.sessions)})
        # But not under a bare id that its key only qualifies, as another of Hermes's profiles may have that too.
        bare = {identity(row.origin, "session", row.native_id) for row in map(self._row, self.sessions)}
        self.marked = [*self.sessions, *(former_id for (former_id,) in former if former_id not in bare)]

    def _add_descendants(self) -> None:
        """Add the subagents, which go too. A fork that only points at its parent's history inherits that."""
        for parent in self.sessions:
            for child, relation, base, started_at in self.index.execute(
                SQL["children"], {"session": parent}
            ).fetchall():
                key = self._key(child)
                if relation == "subagent" or (relation == "compaction" and key is None):
                    if child not in self.sessions:
                        self.sessions.append(child)
                elif base is not None and key is not None:
                    self.inherited[child] = self._before(parent, base, started_at)
                    self._let_inherit([parent, *self.inherited[child]], key)

    def _add_documents(self) -> None:
        """Add the plans and the like whose keys are scoped by a session that goes."""
        owners = [self._row(session) for session in self.sessions]
        for document, origin, native_id in self.index.execute(SQL["documents"]).fetchall():
            keys = (scoped(owner.native_id, native_id) for owner in owners if owner.origin == origin)
            if document not in self.sessions and any(identity(origin, "session", key) == document for key in keys):
                self.sessions.append(document)

    def _let_inherit(self, entries: list[int], heir: str) -> None:
        for entry in entries:
            self.new.heirs.setdefault(entry, []).append(heir)

    def _title_digests(self) -> list[int]:
        """Digest the titles that no remaining session has. They identify a damaged record."""
        titles = self.index.execute(SQL["own_titles"], {"sessions": json.dumps(self.sessions)})
        return [tombstones.title_digest(title) for (title,) in titles]

    def _key(self, session: int) -> str | None:
        """Return the key that its parser gives it, unless that is scoped by another session."""
        row = self._row(session)
        return row.native_id if identity(row.origin, "session", row.native_id) == session else None

    def _row(self, session: int) -> _SessionRow:
        (row,) = self.index.execute(SQL["session"], {"session": session})
        return _SessionRow(*row)

    def _entries(self, session: int) -> set[int]:
        return {entry for (entry,) in self.index.execute(SQL["entries"], {"session": session})}

    def _before(self, parent: int, base: int, started_at: int | None) -> set[int]:
        """Return the parent's entries up to the fork: by its link if that is found, else by the clock."""
        ordered = threads.entries_in_order(self.index, parent)
        ids = [entry.id for entry in ordered]
        if base in ids:
            return set(ids[: ids.index(base) + 1])
        return {entry.id for entry in ordered if (entry.at or 0) <= (started_at or 0)}

    def _named(self, session: int, entries: set[int] | None = None) -> SessionName:
        row = self._row(session)
        messages = row.messages
        if entries is not None:
            messages = scalar(self.index, SQL["count_messages"], {"entries": json.dumps(list(entries))})
        return SessionName(session_id=public(session), native_id=row.native_id, title=row.title, messages=messages)

    def _names(self) -> list[tuple[int, str]]:
        """List the provider's ids. Where a chat has none, its title stands in, and that must not be kept."""
        named = [(session, self._named(session)) for session in self.sessions]
        return [
            (session, name.native_id)
            for session, name in named
            if _UNMISTAKABLE.fullmatch(name.native_id) and name.native_id != name.title
        ]

    def _mentioning(self) -> list[int]:
        """List the sessions that stay, and whose own messages give the id of one that goes."""
        names = [name for _, name in self._names()[:_MOST_NAMES_SEARCHED]]
        names.append(public(self.sessions[0]))
        query = parse_query(" OR ".join(f'"{name}"' for name in names))
        found = {session for (session,) in self.index.execute(SQL["mentioning"], {"query": query.expression})}
        return sorted(found - set(self.sessions) - self.inherited.keys())

    def describe(self, root: Path, source: sqlite3.Connection) -> Forgetting:
        """Say what would go. The code that will change the files judges them, and finds more markers on the way."""
        after = tombstones.load(root)
        after.sessions.update(self.marked)
        after.parts |= self.new.parts
        after.messages |= self.new.messages
        for entry, heirs in self.new.heirs.items():
            after.heirs.setdefault(entry, []).extend(heirs)
        names = [name for _, name in self._names()]
        known = Traces(after, source, self.index)
        known.names.update(name.encode() for name in names)
        known.used_assets = self.used_assets
        stored = catalog.versions(source)
        named = {version.id for version in stored if any(name in version.path for name in names)}
        rows = self.index.execute(SQL["parents"], {"sessions": json.dumps(self.sessions)})
        parents = [parent for (parent,) in rows]
        lines = [line.session for line in self.typed.certain]
        related = [*self.sessions, *self.inherited, *parents, *lines]
        holding = cleanup.suspects(self.index, related, [], everywhere=False)
        in_doubt = cleanup.suspects(self.index, [line.session for line in self.typed.doubtful], [], everywhere=False)
        found = dict(versions.redactions(root, source, known, holding, named))
        self.new.parts |= known.learned.parts
        self.new.messages |= known.learned.messages
        others = cleanup.suspects(self.index, [], list(self.new.parts), everywhere=True) - holding - named
        found |= versions.redactions(root, source, known, others, set())
        on_disk = dict(source.execute(SQL["paths"]))
        return Forgetting(
            done=False,
            sessions=[self._named(session) for session in self.sessions],
            forks=[self._named(fork, entries) for fork, entries in self.inherited.items()],
            removed_files=sorted({version.path for version, redaction in found.items() if redaction.drops_file}),
            shared_files=sorted({version.path for version, redaction in found.items() if not redaction.drops_file}),
            inseparable_files=[],
            doubtful_files=sorted({version.path for version in stored if version.id in in_doubt}),
            originals=sorted(filter(os.path.exists, {on_disk[version.id] for version in found})),
            backups=known_backups(source),
            mentioned_in=[self._named(session) for session in self._mentioning()],
        )

    def versions_to_parse(self) -> set[int]:
        return successor.of_forgetting(self.index, {*self.marked, *self.new.messages, *self.new.parts}).versions

    def mark(self, root: Path, source: sqlite3.Connection) -> None:
        """Write the markers. The rows in source.db do nothing until user.db marks the sessions."""
        with durable_db.transaction(source):
            source.executemany(SQL["add_name"], [{"session": session, "name": name} for session, name in self._names()])
            tombstones.add(source, self.new, met_later=False)
        tombstones.mark(root, self.marked)
        tombstones.reconcile(root, source)
