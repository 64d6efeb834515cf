"""The stages, listed once. Each says what its next batch is, and takes in the result."""

import sqlite3
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...schemas.settings import Settings
from .. import insights
from ..acquire import copier
from ..acquire.scanner import Candidate
from ..embeddings import embedder
from ..ids import public
from ..lineage import settle
from ..parse import cursors, repeats
from ..parse.cursors import Cursor, Parsed, ParseJob, Unparsed
from ..search import indexer
from ..store import catalog, generations
from ..store.catalog import Version
from ..store.statements import statements
from . import batches
from .lanes import Lane

SQL = statements(__file__)
LONG_SESSION = 1000  # Messages. Settling a shorter one costs no more than the rest of a small pass.
MOST_STAGED, MOST_COMMITTED_AT_ONCE = 48, 16  # Packages.
LANDING = ("acquire", "parse", "commit")  # The other stages converge on what these have stored.
_FILE_COST = 16 << 10  # Opening a file costs about as much as reading this many bytes.
T = TypeVar("T")


@dataclass
class Work:
    """What a pass has yet to do, and what it has done. Losing it loses nothing: the databases say the same."""

    root: Path
    generation: Path
    settings: Settings
    source: sqlite3.Connection
    to_acquire: deque[Candidate]
    to_parse: deque[Cursor]
    owed: set[str]  # The convergence stages that have work.
    batch_bytes: int
    # Owed versions of files that have changed since. They wait for acquire, so that no version has two cursors.
    behind_acquire: dict[int, Version]
    to_commit: deque[str] = field(default_factory=deque)
    running: dict[str, int] = field(default_factory=dict)
    new: set[int] = field(default_factory=set)
    updated: set[int] = field(default_factory=set)
    failures: list[tuple[str, str]] = field(default_factory=list)
    unparsed: list[Unparsed] = field(default_factory=list)
    failed_sessions: dict[int, str] = field(default_factory=dict)  # They stay pending, and this pass leaves them be.
    problems: int = 0
    grown: set[int] = field(default_factory=set)  # Versions.
    # Under the watcher, the versions that grew lately. Work on the whole of their sessions, and of `grown`, waits.
    unquiet: set[int] | None = None
    # On two cores, the last of the indexing is saved for while lineage and insights run, which use only one.
    search_rests_below: int = 0

    def bytes_left(self) -> int:
        return sum(file.new_bytes for file in self.to_acquire) + sum(cursor.remaining for cursor in self.to_parse)

    def all_failures(self) -> list[tuple[str, str]]:
        unparsed = [(failure.path, failure.error) for failure in self.unparsed]
        sessions = [(f"session {public(session)}", error) for session, error in self.failed_sessions.items()]
        return self.failures + unparsed + sessions

    def is_landing(self) -> bool:
        """Whether more rows may yet be committed in this pass."""
        busy = any(self.running.get(stage) for stage in LANDING)
        return busy or bool(self.to_acquire or self.to_parse or self.to_commit)


class Batch(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Amount(NamedTuple):
    bytes: int = 0
    rows: int = 0


class Stage(NamedTuple):
    name: str
    lane: Lane
    next_batch: Callable[[Work], Batch | None]
    finish: Callable[[Work, Any], Amount]


def _take(queue: deque[T], size_of: Callable[[T], int], budget: int) -> list[T]:
    taken = []
    while queue and budget > 0:
        taken.append(queue.popleft())
        budget -= size_of(taken[-1]) + _FILE_COST
    return taken


def _next_acquire(work: Work) -> Batch | None:
    if not work.to_acquire:
        return None
    candidates = _take(work.to_acquire, lambda candidate: candidate.new_bytes, work.batch_bytes)
    job = copier.AcquireJob(candidates, work.batch_bytes, work.settings)
    return Batch(batches.acquire, (work.root, work.generation, job))


def _finish_acquire(work: Work, acquired: copier.Acquired) -> Amount:
    grown = catalog.record(work.source, acquired.blobs, acquired.copies)
    work.to_acquire.extendleft(acquired.unfinished)
    work.failures += acquired.failures
    ready = {version.id: version for version in grown}
    work.grown |= ready.keys()
    behind = {key: version for key, version in work.behind_acquire.items() if key not in ready}
    work.behind_acquire = behind if work.to_acquire or work.running["acquire"] else {}
    with generations.reading(work.generation) as index:
        versions = ready if work.behind_acquire else behind | ready
        work.to_parse.extend(cursors.cursor(index, version) for version in versions.values())
    return Amount(acquired.bytes, len(grown))


def _next_parse(work: Work) -> Batch | None:
    if not work.to_parse or len(work.to_commit) >= MOST_STAGED:
        return None
    taken, settings = _take(work.to_parse, lambda cursor: cursor.remaining, work.batch_bytes), work.settings
    # A job that stopped short of its last small file would make a batch of that file alone.
    budget = work.batch_bytes * 3 // 2
    taken = [c._replace(repeated=repeats.repeated_bytes(work.root, work.source, c.version)) for c in taken]
    job = ParseJob(taken, budget, settings.chunk_bytes, settings.max_record_bytes)
    return Batch(batches.parse, (work.root, job))


def _finish_parse(work: Work, parsed: Parsed) -> Amount:
    work.to_commit += parsed.packages
    work.problems += parsed.problems
    work.unparsed += parsed.failures
    work.to_parse.extendleft(reversed(parsed.unfinished))
    return Amount(parsed.bytes, parsed.rows)


def _next_commit(work: Work) -> Batch | None:
    packages = [work.to_commit.popleft() for _ in range(min(len(work.to_commit), MOST_COMMITTED_AT_ONCE))]
    return Batch(batches.commit, (work.root, work.generation, packages)) if packages else None


def _finish_commit(work: Work, rows: int) -> Amount:
    work.owed |= {"search", "lineage", "embedding"} if work.settings.embedding_model else {"search", "lineage"}
    return Amount(rows=rows)


def _if_owed(work: Work, stage: str, function: Callable[..., Any], *arguments: Any) -> Batch | None:
    if stage not in work.owed:
        return None
    work.owed.remove(stage)
    return Batch(function, arguments)


def _unquiet_sessions(work: Work, least_messages: int = 0) -> frozenset[int]:
    if work.unquiet is None:
        return frozenset(work.failed_sessions)
    versions = str(list(work.unquiet | work.grown))
    with generations.reading(work.generation) as index:
        unquiet = {session for (session,) in index.execute(SQL["sessions_in"], (versions, least_messages))}
    return frozenset(unquiet | work.failed_sessions.keys())


def _next_lineage(work: Work) -> Batch | None:
    if work.is_landing() or "lineage" not in work.owed:
        return None
    return _if_owed(
        work,
        "lineage",
        settle.settle,
        work.root,
        work.generation,
        work.settings.stall_seconds,
        _unquiet_sessions(work, LONG_SESSION),
    )


def _finish_lineage(work: Work, settled: settle.Settled) -> Amount:
    work.failed_sessions |= settled.failed
    work.new.update(settled.new)
    work.updated.update(settled.updated)
    work.owed |= {"insights", "lineage"} if settled.more else {"insights"}
    return Amount(rows=settled.sessions)


def _next_search(work: Work) -> Batch | None:
    if work.is_landing() and work.bytes_left() < work.search_rests_below:
        return None
    return _if_owed(work, "search", indexer.index_batch, work.generation)


def _finish_search(work: Work, indexed: indexer.Indexed) -> Amount:
    work.owed |= {"search"} if indexed.more else set()
    return Amount(indexed.bytes, indexed.messages)


def _next_insights(work: Work) -> Batch | None:
    if work.is_landing() or "lineage" in work.owed or "insights" not in work.owed:
        return None
    return _if_owed(work, "insights", insights.converge, work.generation, _unquiet_sessions(work))


def _finish_insights(work: Work, converged: insights.Converged) -> Amount:
    work.failed_sessions |= converged.failed
    work.owed |= {"insights"} if converged.more else set()
    return Amount(rows=converged.sessions)


def _next_embedding(work: Work) -> Batch | None:
    arguments = (work.root, work.generation, work.settings)
    waits = work.is_landing() or (work.unquiet is not None and work.grown)
    return None if waits else _if_owed(work, "embedding", embedder.embed_batch, *arguments)


def _finish_embedding(work: Work, embedded: embedder.Embedded) -> Amount:
    work.owed |= {"embedding"} if embedded.more else set()
    work.failures += [(str(work.settings.embedding_model), embedded.failure)] if embedded.failure else []
    return Amount(rows=embedded.texts)


STAGES = (
    Stage("acquire", "workers", _next_acquire, _finish_acquire),
    Stage("parse", "workers", _next_parse, _finish_parse),
    Stage("commit", "index", _next_commit, _finish_commit),
    Stage("lineage", "index", _next_lineage, _finish_lineage),
    Stage("search", "search", _next_search, _finish_search),
    Stage("insights", "index", _next_insights, _finish_insights),
    Stage("embedding", "workers", _next_embedding, _finish_embedding),
)
