"""What a worker process runs for the first three stages, and for insights.

Arrow and erasure load at the call, so a pass that has nothing to parse, or nothing forgotten, never
pays for them.
"""

import sqlite3
import sys
from pathlib import Path
from typing import NamedTuple

from ..acquire import copier
from ..acquire.scanner import Candidate
from ..insights import stage as insights
from ..parse.cursors import Parsed, ParseJob
from ..store import catalog, durable_db, tombstones


class Recorded(NamedTuple):
    """What an acquire batch added to source.db."""

    versions: dict[int, str | None]  # Those that grew, each with its format if that is known.
    bytes: int
    failures: list[tuple[str, str]]
    unfinished: list[Candidate]  # ZIPs with members left over.


def acquire(root: Path, generation: Path, job: copier.AcquireJob) -> Recorded:
    """Copy the files' new bytes into blobs, and then record them.

    A second run finds nothing new.
    """
    with durable_db.connect(root, "source") as source:
        copied = _copy(root, source, generation, job)
        grown = catalog.record(source, copied.blobs, copied.copies)
    formats = {version: copy.source for version, copy in grown.items()}
    return Recorded(formats, copied.bytes, copied.failures, copied.unfinished)


def _copy(root: Path, source: sqlite3.Connection, generation: Path, job: copier.AcquireJob) -> copier.Acquired:
    if not tombstones.sessions(root):
        return copier.acquire(root, source, job, None)
    from ..erasure.screen import screening

    with screening(root, source, generation, job.settings.max_record_bytes) as screen:
        return copier.acquire(root, source, job, screen)


def parse(root: Path, job: ParseJob) -> Parsed:
    from ..parse import chunks

    return chunks.parse(root, job)


def commit(root: Path, generation: Path, packages: list[str]) -> int:
    from ..store import commit

    return commit.commit(root, generation, packages)


def work_out_insights(generation: Path, skipped: frozenset[int]) -> insights.Converged:
    # The price list is about to load, and cannot use the memory that the earlier stages keep for their buffers.
    arrow = sys.modules.get("pyarrow")
    if arrow:
        arrow.system_memory_pool().release_unused()
    return insights.converge(generation, skipped)
