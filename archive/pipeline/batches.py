"""The stages that need Arrow. It loads at the call, so a pass with nothing to parse never pays for it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadkeep.archive.parse.cursors import Parsed, ParseJob


def parse(root: Path, job: "ParseJob") -> "Parsed":
    from threadkeep.archive.parse import chunks

    return chunks.parse(root, job)


def commit(root: Path, generation: Path, packages: list[str]) -> tuple[int, int]:
    from threadkeep.archive.store import commit

    return commit.commit(root, generation, packages)
