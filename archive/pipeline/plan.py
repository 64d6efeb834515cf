"""What a pass has to do, and its next batches.

It all comes from queries, so a crash loses none of it.
"""

import json
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...schemas.settings import MIB, Settings
from ..acquire import scanner
from ..acquire.copier import AcquireJob
from ..acquire.scanner import Candidate
from ..acquire.walker import Place
from ..embeddings import embedder
from ..insights import stage as insights
from ..lineage import settle
from ..parse import cursors, repeats
from ..parse.cursors import MAX_PROBLEM_ROWS, Cursor, ParseJob
from ..search import indexer
from ..store import catalog, generations
from ..store.statements import statements
from .jobs import Recorded

SQL = statements(__file__)
T = TypeVar("T")

MIN_BATCH_BYTES = 16 * MIB
MAX_BATCH_BYTES = 64 * MIB
_BATCHES = 8  # As near to this many as those bounds allow.
_MEMBERS_WITH_ALL_PROBLEMS = 10  # Each later member of a ZIP lists one problem, and counts the rest.
_FILE_COST = 16 << 10  # Opening a file costs about as much as reading this many bytes.
_MESSAGE_COST = 1000  # So does indexing a message.


class Changes(NamedTuple):
    """What the watcher saw.

    A pass that is narrowed to it reads nothing that grows with the archive.
    """

    places: list[Place]
    # Versions. Work on the whole of their sessions waits until they are quiet.
    recently_written: set[int]
    some_are_quiet: bool


class Plan:
    def __init__(
        self,
        root: Path,
        generation: Path,
        settings: Settings,
        source: sqlite3.Connection,
        places: list[Place],
        changes: Changes | None,
    ) -> None:
        self.changes = changes
        self._root = root
        self._generation = generation
        self._settings = settings
        self._source = source
        self.scan = scanner.scan(root, source, places, settings, few=changes is not None)
        self._files = deque(self.scan.changed)
        self._cursors: deque[Cursor] = deque()
        self.versions: set[int] = set()  # Those that this pass parses.
        self.pending_stages: set[str] = set()  # Of the stages that follow commit.
        self._damaged_exports: list[int] = []
        unindexed = 0
        if changes is None:
            unindexed = self._add_older_work()
        elif changes.some_are_quiet:
            self.pending_stages |= {"lineage", *self._optional_stages()}
        self.size = self.bytes_left() + unindexed * _MESSAGE_COST
        self._batch_bytes = min(max(self.size // _BATCHES, MIN_BATCH_BYTES), MAX_BATCH_BYTES)

    def _add_older_work(self) -> int:
        """Take up what earlier passes left. Returns how many messages wait to be indexed."""
        with generations.reading(self._generation, search=True) as index:
            unparsed = cursors.pending(index, catalog.versions(self._source))
            amounts = {
                "lineage": settle.pending(index),
                "search": indexer.pending(index),
                "insights": insights.pending(index),
                "embedding": embedder.pending(self._root, self._generation, self._settings),
            }
        self.pending_stages = {stage for stage, amount in amounts.items() if amount}
        self._damaged_exports = repeats.damaged_exports(
            self._root, self._source, [cursor.version for cursor in unparsed], more_to_come=bool(self._files)
        )
        # The versions of a file that has changed wait for acquire, so that none of them gets two
        # cursors.
        changed = set(self._versions_of(self._files)) if unparsed else set()
        self._queue(cursor for cursor in unparsed if cursor.version.id not in changed)
        return amounts["search"]

    def _optional_stages(self) -> set[str]:
        return {"embedding"} if self._settings.embedding_model else set()

    def _versions_of(self, files: Iterable[Candidate]) -> list[int]:
        paths = json.dumps([file.key.path for file in files])
        return [version for (version,) in self._source.execute(SQL["versions_of_files"], {"paths": paths})]

    def _queue(self, unparsed: Iterable[Cursor]) -> None:
        for cursor in unparsed:
            self.versions.add(cursor.version.id)
            repeated = repeats.repeated_bytes(self._root, self._source, cursor.version)
            known = repeats.known_pieces(self._source, cursor.version, self._damaged_exports)
            cursor = cursor._replace(repeated=repeated, known=known)
            values = {"version": cursor.version.id, "earlier": _MEMBERS_WITH_ALL_PROBLEMS}
            is_late_member = self._source.execute(SQL["is_late_member"], values).fetchone()
            self._cursors.append(cursor._replace(most_problem_rows=1 if is_late_member else MAX_PROBLEM_ROWS))

    @property
    def has_input(self) -> bool:
        return bool(self._files or self._cursors)

    def bytes_left(self) -> int:
        to_acquire = sum(file.new_bytes for file in self._files)
        to_parse = sum(cursor.remaining for cursor in self._cursors)
        return to_acquire + to_parse

    def next_acquire_job(self) -> AcquireJob | None:
        files = _take(self._files, lambda file: file.new_bytes, self._batch_bytes)
        return AcquireJob(files, self._batch_bytes, self._settings) if files else None

    def next_parse_job(self) -> ParseJob | None:
        taken = _take(self._cursors, lambda cursor: cursor.remaining, self._batch_bytes)
        if not taken:
            return None
        # A job that stopped short of its last small file would make a batch of that file alone.
        budget = self._batch_bytes * 3 // 2
        return ParseJob(taken, budget, self._settings.chunk_bytes, self._settings.max_record_bytes)

    def after_acquire(self, job: AcquireJob, recorded: Recorded) -> list[int]:
        """Queue the versions of the job's files that have bytes which no receipt has seen, and
        return their ids.
        """
        self._files.extendleft(recorded.unfinished)
        ids = [version for version in self._versions_of(job.candidates) if version not in self.versions]
        with generations.reading(self._generation) as index:
            seen = dict(index.execute(SQL["seen"], {"versions": json.dumps(ids)}).fetchall())
            versions = [catalog.version(self._source, version) for version in ids]
            unparsed = [version for version in versions if seen.get(version.id, 0) < version.size]
            fresh = (cursors.cursor(index, version) for version in unparsed)
            self._queue(cursor._replace(recognised=recorded.versions.get(cursor.version.id)) for cursor in fresh)
        self.size = max(self.size, self.bytes_left())  # A ZIP holds more than its own size.
        return [version.id for version in unparsed]

    def after_parse(self, unfinished: list[Cursor]) -> None:
        self._cursors.extendleft(reversed(unfinished))

    def after_commit(self) -> None:
        self.pending_stages |= {"search", "lineage", *self._optional_stages()}

    def busy_sessions(self, min_messages: int = 0) -> set[int]:
        """Under the watcher, the sessions of at least this length that are still being written."""
        if self.changes is None:
            return set()
        return self._sessions_in(list(self.changes.recently_written | self.versions), min_messages)

    def sessions_met(self) -> set[int]:
        """Those in the files that were looked at."""
        return self._sessions_in(catalog.versions_at(self._source, self.scan.paths), 0)

    def _sessions_in(self, versions: list[int], min_messages: int) -> set[int]:
        values = {"versions": json.dumps(versions), "min_messages": min_messages}
        with generations.reading(self._generation) as index:
            return {session for (session,) in index.execute(SQL["sessions_in"], values)}


def _take(queue: deque[T], size_of: Callable[[T], int], budget: int) -> list[T]:
    taken = []
    while queue and budget > 0:
        taken.append(queue.popleft())
        budget -= size_of(taken[-1]) + _FILE_COST
    return taken
