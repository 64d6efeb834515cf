"""`sync`: a pass, unless it is known that there is nothing to do."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...schemas.tallies import Tally
from . import idle

if TYPE_CHECKING:
    from .run import Observer


def sync(root: Path, paths: Sequence[Path] = (), observer: "Observer | None" = None) -> Tally:
    known = None if paths else idle.summary(root)
    if known:
        return known
    from . import run  # Loading it takes longer than all the rest of an idle sync.

    return run.sync(root, paths, observer)
