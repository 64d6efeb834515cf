"""Telling that a pass would have nothing to do, without loading the pipeline.

A pass that leaves nothing undone keeps its summary, with a stamp of all that it depended on: the source files, the
archive's databases, the settings and the installed code. While that stamp holds, another pass would change nothing.
"""

import os
import sys
import time
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from ...schemas.tallies import Failure, Tally
from .. import sources, stalls
from ..acquire import walker
from ..acquire.exclusions import Exclusions
from ..config import load_settings
from ..errors import StalledError
from ..sources.places import FINDERS
from ..store import last_pass, memo
from ..store.statements import SCHEMAS

_LIBRARY = Path(__file__).parents[1]
_MEMOS = ("idle.json", "settings.json", "downloads.json", "extension.json")
_NOT_DEPENDED_ON = ("ops.db", "pipeline.", "watcher.", last_pass.FILE, *_MEMOS)


def summary(root: Path) -> Tally | None:
    """Return what `sync` would say, if it would find nothing to do."""
    began = time.perf_counter()
    known = memo.recall(root, "idle", _own_stamp(root))
    if known is None or known["sources"] != _sources_stamp(root):
        return None
    last_pass.note(root)
    tally = Tally(**known["summary"])
    tally.warnings = [Failure(**warning) for warning in known["summary"]["warnings"]]
    tally.seconds = time.perf_counter() - began
    return tally


def keep(root: Path, sources_stamp: int, tally: Tally) -> None:
    """Note what a pass with nothing new would say. Call it with the lock, once the databases are closed."""
    if not sources.has_added_sources():  # Their code can change unseen.
        memo.keep(root, "idle", _own_stamp(root), {"sources": sources_stamp, "summary": asdict(tally)})


def _sources_stamp(root: Path) -> int | None:
    """Stamp the source files. None if a place gave any trouble, which a whole pass must report."""
    settings = load_settings(root)
    failures: list[tuple[str, str]] = []
    lister = walker.Walker(root, Exclusions(settings.exclude), failures)

    def list_all(places: list[walker.Place]) -> bool:
        return all(lister.signed_files(place) or not place.configured for place in places)

    try:
        is_whole = stalls.guarded(partial(list_all, walker.places((), settings, "", FINDERS)), settings.stall_seconds)
    except StalledError:
        return None
    return lister.stamp if is_whole and not failures else None


def _own_stamp(root: Path) -> list[str]:
    """Stamp the archive, the code and the list of places."""
    own = [*_files_in(root, deep=False), *_files_in(root / "derived")]
    databases = [path for path in own if _is_depended_on(path)]
    usual = walker.places((), load_settings(root), "", FINDERS)
    return [memo.stamp_of(databases), _code_stamp(), *(str(place.path) for place in usual)]


@cache
def _code_stamp() -> str:
    """A process keeps the code that it started with. Installing a package changes a folder on `sys.path`."""
    return memo.stamp_of([*_files_in(_LIBRARY), *_files_in(SCHEMAS), *sys.path])


def _files_in(top: Path, deep: bool = True) -> list[str]:
    found = []
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if deep and name != "__pycache__"]
        found += [os.path.join(folder, name) for name in names]
    return sorted(found)


def _is_depended_on(path: str) -> bool:
    """Readers make and remove a database's -shm file and an empty WAL."""
    if os.path.basename(path).startswith(_NOT_DEPENDED_ON) or path.endswith("-shm"):
        return False
    try:
        return not path.endswith("-wal") or os.path.getsize(path) > 0
    except OSError:
        return False
