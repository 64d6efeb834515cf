"""Whether a pass gets worker processes, and how many."""

import gc
import os
from importlib import import_module
from typing import TYPE_CHECKING

from ...schemas.settings import MIB, Settings

if TYPE_CHECKING:
    from ..workers import Pool

PROCESSES_ABOVE = 24 * MIB
MAX_WORKERS = 8  # By default.


def workers_for(settings: Settings) -> int:
    return settings.workers or min(os.cpu_count() or 1, MAX_WORKERS)


def pool_for(size: int, settings: Settings) -> "Pool | None":
    """Return a pool for this many bytes of work, or None if they are too few to be worth one."""
    if size <= PROCESSES_ABOVE:
        return None
    from ..workers import Pool  # A small pass is mostly start-up.

    # At least two, so that a stage which waits for a locked database does not hold up the others.
    return Pool(max(workers_for(settings), 2), load_stages)


def load_stages() -> None:
    """In a new worker: load the stages and the parsers."""
    from .. import sources
    from ..store import generations

    generations.stop_counting_memory()
    import_module(".jobs", __package__)
    import_module("..parse.chunks", __package__)
    sources.registry()
    gc.freeze()  # None of that is garbage, so no collection need look at it again.
