"""The stages that need Arrow. It loads at the call, so a pass with nothing to parse never pays for it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..acquire import copier
from ..store import durable_db, tombstones

if TYPE_CHECKING:
    from ..parse.cursors import Parsed, ParseJob


def acquire(root: Path, generation: Path, job: copier.AcquireJob) -> copier.Acquired:
    with durable_db.connect(root, "source") as source:
        if not tombstones.sessions(root):
            return copier.acquire(root, source, job, None)
        from ..erasure.screen import screening

        with screening(root, source, generation, job.settings.max_record_bytes) as screen:
            return copier.acquire(root, source, job, screen)


def parse(root: Path, job: "ParseJob") -> "Parsed":
    from ..parse import chunks

    return chunks.parse(root, job)


def commit(root: Path, generation: Path, packages: list[str]) -> int:
    from ..store import commit

    return commit.commit(root, generation, packages)
