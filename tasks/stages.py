"""A task for each stage of the pipeline. One task run is one numbered batch."""

from collections.abc import Callable
from typing import Any

from prefect import Task

from ..archive.acquire.copier import AcquireJob
from ..archive.embeddings.embedder import Embedded
from ..archive.insights.stage import Converged
from ..archive.lineage.settle import Settled
from ..archive.parse.cursors import Parsed, ParseJob
from ..archive.pipeline import stages
from ..archive.pipeline.jobs import Recorded
from ..archive.pipeline.stages import Context
from ..archive.search.indexer import Indexed
from .failures import redacting
from .policy import archive_task


@archive_task("acquire", "acquire {number}")
def acquire(context: Context, number: int, job: AcquireJob) -> Recorded:
    """Copy the new bytes of some files into blobs, and record them in source.db."""
    with redacting():
        return stages.acquire(context, number, job)


@archive_task("parse", "parse {number}")
def parse(context: Context, number: int, job: ParseJob) -> Parsed:
    """Parse stored bytes a bounded chunk at a time, and stage each chunk's rows as an Arrow
    package.
    """
    with redacting():
        return stages.parse(context, number, job)


@archive_task("commit", "commit {number}")
def commit(context: Context, number: int, packages: list[str]) -> list[str]:
    """Merge packages and their receipts into index.db, in one transaction."""
    with redacting():
        return stages.commit(context, number, packages)


@archive_task("search", "search {number}")
def search(context: Context, number: int) -> Indexed:
    """Index the messages that were committed since the last batch."""
    with redacting():
        return stages.search(context, number)


@archive_task("lineage", "lineage {number}")
def lineage(context: Context, number: int, skipped: frozenset[int]) -> Settled:
    """Settle the owners, parents, main paths, titles and projects of the sessions that changed."""
    with redacting():
        return stages.lineage(context, number, skipped)


@archive_task("insights", "insights {number}")
def insights(context: Context, number: int, skipped: frozenset[int]) -> Converged:
    """Work out the profiles, edits, references and prices of the sessions that changed."""
    with redacting():
        return stages.work_out_insights(context, number, skipped)


@archive_task("embedding", "embedding {number}")
def embedding(context: Context, number: int) -> Embedded:
    """Embed new prose, for search by meaning."""
    with redacting():
        return stages.embed(context, number)


TASK_OF: dict[Callable[..., Any], Task[..., Any]] = {
    stages.acquire: acquire,
    stages.parse: parse,
    stages.commit: commit,
    stages.search: search,
    stages.lineage: lineage,
    stages.work_out_insights: insights,
    stages.embed: embedding,
}
