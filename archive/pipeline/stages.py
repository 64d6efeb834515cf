"""One function for each stage. Each runs one numbered batch, times it, and is safe to run twice."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ...schemas.settings import Settings
from .. import stalls
from ..acquire.copier import AcquireJob
from ..embeddings import embedder
from ..insights import stage as insights
from ..lineage import settle
from ..parse.cursors import Parsed, ParseJob
from ..search import indexer
from . import jobs, retry_policy
from .timings import Timings

if TYPE_CHECKING:
    from ..workers import Pool

T = TypeVar("T")
BATCH_STALLS = 30  # A batch that reads only the archive may take this many times `stall_seconds`.
DATABASES = {
    "acquire": "source.db",
    "parse": "source.db",
    "commit": "index.db",
    "lineage": "index.db",
    "search": "search.db",
    "insights": "index.db",
    "embedding": "embeddings.db",
}


class Cluster(Protocol):
    """Other machines, which see the archive folder at the same path."""

    width: int

    def parse(self, root: Path, job: ParseJob) -> Parsed: ...

    def close(self) -> None: ...


@dataclass
class Context:
    """What the batches of one pass share."""

    root: Path
    generation: Path
    settings: Settings
    # None runs everything in this process: starting others would cost more than a little work.
    pool: "Pool | None"
    cluster: Cluster | None = None
    timings: Timings = field(default_factory=Timings)
    stop: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def batch(self, stage: str, number: int) -> Iterator[None]:
        with self.timings.attempt(stage, number), retry_policy.naming(stage, DATABASES[stage]):
            yield

    def call(self, function: Callable[..., T], *arguments: Any, limit_time: bool = True) -> T:
        timeout = self.settings.stall_seconds * BATCH_STALLS
        if self.pool:
            return self.pool.call(function, *arguments, timeout=timeout if limit_time else None)
        try:
            return stalls.guarded(partial(function, *arguments), timeout, self.stop)
        except stalls.Stopped:
            raise CancelledError from None

    def close(self) -> None:
        """Ends the batches that are still running.

        One in this process ends at its next long wait.
        """
        self.stop.set()
        if self.pool:
            self.pool.close()
        if self.cluster:
            self.cluster.close()


def acquire(context: Context, number: int, job: AcquireJob) -> jobs.Recorded:
    with context.batch("acquire", number):
        # A huge file takes as long as it takes. The job itself gives up on one that stops
        # answering.
        recorded = context.call(jobs.acquire, context.root, context.generation, job, limit_time=False)
    context.timings.count("acquire", rows=len(recorded.versions), size=recorded.bytes)
    return recorded


def parse(context: Context, number: int, job: ParseJob) -> Parsed:
    with context.batch("parse", number):
        if context.cluster:
            parsed = context.cluster.parse(context.root, job)
        else:
            parsed = context.call(jobs.parse, context.root, job)
    context.timings.count("parse", rows=parsed.rows, size=parsed.bytes)
    staged_bytes = sum((context.root / "staging" / package).stat().st_size for package in parsed.packages)
    context.timings.count_staging(
        packages=len(parsed.packages), rows=parsed.rows, size=staged_bytes, seconds=parsed.staging_seconds
    )
    return parsed


def commit(context: Context, number: int, packages: list[str]) -> list[str]:
    """Returns the packages, which may be discarded only once the graph has this result."""
    with context.batch("commit", number):
        rows = context.call(jobs.commit, context.root, context.generation, packages)
    context.timings.count("commit", rows=rows)
    return packages


def search(context: Context, number: int) -> indexer.Indexed:
    with context.batch("search", number):
        indexed = context.call(indexer.index_batch, context.generation)
    context.timings.count("search", rows=indexed.messages, size=indexed.bytes)
    return indexed


def lineage(context: Context, number: int, skipped: frozenset[int]) -> settle.Settled:
    with context.batch("lineage", number):
        stall_seconds = context.settings.stall_seconds
        settled = context.call(settle.settle, context.root, context.generation, stall_seconds, skipped)
    context.timings.count("lineage", rows=settled.sessions)
    return settled


def work_out_insights(context: Context, number: int, skipped: frozenset[int]) -> insights.Converged:
    with context.batch("insights", number):
        converged = context.call(jobs.work_out_insights, context.generation, skipped)
    context.timings.count("insights", rows=converged.sessions)
    return converged


def embed(context: Context, number: int) -> embedder.Embedded:
    with context.batch("embedding", number):
        embedded = context.call(embedder.embed_batch, context.root, context.generation, context.settings)
    context.timings.count("embedding", rows=embedded.texts)
    return embedded
