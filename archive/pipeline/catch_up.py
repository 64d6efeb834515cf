"""`sync`: a pass, unless it is known that there is nothing to do."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...schemas.tallies import Tally
from .. import stalls
from ..acquire import walker
from ..acquire.exclusions import Exclusions
from ..config import load_settings
from ..errors import StalledError
from ..sources.places import FINDERS
from . import idle, pools

if TYPE_CHECKING:
    from ..workers import Pool
    from .run import Observer

_LOOK_SECONDS = 1


def sync(root: Path, paths: Sequence[Path] = (), observer: "Observer | None" = None) -> Tally:
    known = None if paths else idle.summary(root)
    if known:
        return known
    pool = None if paths or (root / "source.db").exists() else _pool_for_first_pass(root)
    try:
        from . import run  # Loading it takes longer than all the rest of an idle sync.

        return run.sync(root, paths, observer, pool)
    finally:
        if pool:
            pool.close()


def _pool_for_first_pass(root: Path) -> "Pool | None":
    """Start the workers now if there is much to read, so that they load while this process makes the archive."""
    settings = load_settings(root)
    lister = walker.Walker(root, Exclusions(settings.exclude), [])
    usual = [place for place in walker.places((), settings, "", FINDERS) if not place.configured]
    try:
        size = stalls.guarded(partial(_size_of, lister, usual), _LOOK_SECONDS)
    except StalledError:
        return None
    pool = pools.pool_for(size, settings)
    if pool:
        pool.start(pool.size - 1)  # This process needs a core until it has made the plan.
    return pool


def _size_of(lister: walker.Walker, places: list[walker.Place]) -> int:
    return sum(status.st_size for place in places for _, status in lister.files(place))
