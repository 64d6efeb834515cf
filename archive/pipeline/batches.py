"""The stages that need Arrow. It loads at the call, so a pass with nothing to parse never pays for it."""

from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.archive.acquire import copying
from threadkeep.archive.store import durable, markers

if TYPE_CHECKING:
    from threadkeep.archive.parse.cursors import Parsed, ParseJob


def acquire(root: Path, generation: Path, job: copying.AcquireJob) -> copying.Acquired:
    with durable.connect(root, "source") as source:
        if not markers.sessions(root):
            return copying.acquire(root, source, job, None)
        from threadkeep.archive.erasure.screen import screening

        with screening(root, source, generation, job.settings.max_record_bytes) as screen:
            return copying.acquire(root, source, job, screen)


def parse(root: Path, job: "ParseJob") -> "Parsed":
    from threadkeep.archive.parse import chunks

    return chunks.parse(root, job)


def commit(root: Path, generation: Path, packages: list[str]) -> int:
    from threadkeep.archive.store import commit

    return commit.commit(root, generation, packages)
