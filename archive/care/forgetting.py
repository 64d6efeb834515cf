"""`forget`: work out what goes and what must stay, and write the markers. Passes do the rest."""

import json
import os
import re
import sqlite3
from pathlib import Path

from threadkeep.archive import times
from threadkeep.archive.care import erasing, healing
from threadkeep.archive.care.inventory import known_backups
from threadkeep.archive.care.scrubbing import Scrubber
from threadkeep.archive.errors import DamagedError
from threadkeep.archive.ids import identity, public
from threadkeep.archive.lineage import families, threads
from threadkeep.archive.pipeline import passes
from threadkeep.archive.reading.lookup import find_session
from threadkeep.archive.store import catalog, derived, durable, markers
from threadkeep.archive.store.derived import Connection, scalar
from threadkeep.archive.store.statements import statements
from threadkeep.schemas.care import Forgetting, SessionName

SQL = statements(__file__)
_UNMISTAKABLE = re.compile(r"(?=.*\d)[\w-]{16,}", re.ASCII)  # An id that a path will not hold by chance.


def forget(root: Path, name: str, dry_run: bool, observer: passes.Observer | None = None) -> Forgetting:
    with durable.connect(root, "source") as source:
        with passes.begin(root, "forget", None, observer) as current:
            current.run()  # The plan is only as good as the index.
            if not dry_run and (lost := healing.heal(root, source).lost):
                raise DamagedError(
                    f"Part of {lost[0]} is lost, so the index cannot be built anew. Run `threadkeep doctor --repair`."
                )
            with derived.reading(current.work.generation) as index:
                plan = _Plan(index, find_session(index, name))
                result = plan.describe(root, source)
                if dry_run:
                    return result
                plan.mark(root, source)
        with passes.begin(root, "forget", None, observer) as current:
            current.run()
        left = [path for path in inseparable(source) if path in result.shared_files]
    return result.model_copy(update={"done": True, "inseparable_files": left})


def inseparable(source: sqlite3.Connection) -> list[str]:
    return [path for (path,) in source.execute(SQL["inseparable"])]


class _Plan:
    def __init__(self, index: Connection, session: int) -> None:
        self.index, self.sessions = index, [session]
        self.inherited: dict[int, set[int]] = {}  # For each fork, the entries that it has from these sessions.
        self.bequests: set[tuple[int, str]] = set()
        for parent in self.sessions:
            for child, relation, base, started_at in index.execute(SQL["children"], (parent,)).fetchall():
                key = self._key(child)
                if relation == "subagent" or (relation == "compaction" and key is None):
                    self.sessions += [] if child in self.sessions else [child]
                elif base is not None and key is not None:
                    self.inherited[child] = self._before(parent, base, started_at)
                    self.bequests |= {(entry, key) for entry in (parent, *self.inherited[child])}
        held = set().union(*map(self._entries, self.sessions))
        relatives = {member for own in self.sessions for member in families.family_of(index, own)}
        for relative in sorted(relatives - set(self.sessions)):
            if shared := self._entries(relative) & held:
                self.inherited.setdefault(relative, set()).update(shared)
        spills = [row for row in index.execute(SQL["spills"]) if row[1] in held]
        for fork, entries in self.inherited.items():
            if key := self._key(fork):
                self.bequests |= {(spill, key) for spill, message in spills if message in entries}
        going = held.difference(*self.inherited.values())
        attached = index.execute(SQL["attached"]).fetchall()
        still_used = {asset for asset, message, _ in attached if message not in going}
        self.assets = {asset: version for asset, _, version in attached if asset not in still_used}
        self.parts = {*self.assets, *(message for (message,) in index.execute(SQL["titled"]) if message in going)}

    def _key(self, session: int) -> str | None:
        """What its parser calls it, unless that is scoped by another session."""
        origin, native_id, *_ = self.index.execute(SQL["session"], (session,)).fetchall()[0]
        return str(native_id) if identity(origin, "session", native_id) == session else None

    def _entries(self, session: int) -> set[int]:
        return {entry for (entry,) in self.index.execute(SQL["entries"], (session,))}

    def _before(self, parent: int, base: int, started_at: int | None) -> set[int]:
        """The parent's entries up to the fork: by its link if that is found, else by the clock."""
        ordered = threads.entries_in_order(self.index, parent)
        if base in (ids := [entry.id for entry in ordered]):
            return set(ids[: ids.index(base) + 1])
        return {entry.id for entry in ordered if (entry.at or 0) <= (started_at or 0)}

    def _named(self, session: int, entries: set[int] | None = None) -> SessionName:
        _, native_id, title, messages = self.index.execute(SQL["session"], (session,)).fetchall()[0]
        if entries is not None:
            messages = scalar(self.index, SQL["count_messages"], (json.dumps(list(entries)),))
        return SessionName(session_id=public(session), native_id=native_id, title=title, messages=messages)

    def _names(self) -> list[tuple[int, str]]:
        names = ((session, self._named(session).native_id) for session in self.sessions)
        return [(session, name) for session, name in names if _UNMISTAKABLE.fullmatch(name)]

    def describe(self, root: Path, source: sqlite3.Connection) -> Forgetting:
        """It judges the files by the same code that will change them."""
        before = markers.load(root)
        after = before._replace(sessions=before.sessions | set(self.sessions))
        after.parts.update(dict.fromkeys(self.parts, self.sessions[0]))
        for entry, heir in self.bequests:
            after.heirs.setdefault(entry, []).append(heir)
        names = [name for _, name in self._names()]
        named = {version.id for version in catalog.versions(source) if any(name in version.path for name in names)}
        holding = erasing.holding(self.index, self.sessions) | set(filter(None, self.assets.values()))
        verdicts = list(Scrubber(root, source, self.index, after).verdicts(holding, named))
        on_disk = dict(source.execute(SQL["paths"]))
        return Forgetting(
            done=False,
            sessions=[self._named(session) for session in self.sessions],
            forks=[self._named(fork, entries) for fork, entries in self.inherited.items()],
            removed_files=sorted({version.path for version, verdict in verdicts if verdict.drop}),
            shared_files=sorted({version.path for version, verdict in verdicts if not verdict.drop}),
            inseparable_files=[],
            originals=sorted(filter(os.path.exists, {on_disk[version.id] for version, _ in verdicts})),
            backups=known_backups(source),
        )

    def mark(self, root: Path, source: sqlite3.Connection) -> None:
        """The rows in source.db do nothing until those in user.db are there."""
        with durable.transaction(source):
            source.executemany(SQL["add_name"], self._names())
            source.executemany(SQL["add_part"], [(part, self.sessions[0]) for part in self.parts])
            source.executemany(SQL["add_bequest"], self.bequests)
        with durable.connect(root, "user") as user, durable.transaction(user):
            user.executemany(SQL["mark"], [(session, times.now()) for session in self.sessions])
