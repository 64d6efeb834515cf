"""Which files under the source folders have just changed, at next to no cost while none do."""

import os
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import watchfiles

from .. import stalls
from ..acquire.exclusions import Exclusions
from ..acquire.walker import NEVER_ENTERED, Place, Walker

TICK_SECONDS = 1.0
DOWNLOADS_SECONDS = 5.0
_STALL_SECONDS = 60
_LULL_MS = 100  # Changes are handed on at the first lull of this length,
_GATHER_MS = 400  # or after gathering for this long.
Fingerprint = tuple[int, ...] | None


class Unwatchable(Exception):
    """The operating system gives no more events, or some were lost."""


class _Downloads:
    """The downloads folder. It is polled, since events would need a watch on each tree that is unpacked there."""

    def __init__(self, root: Path, place: Place) -> None:
        self.place = place
        self._root = root
        self._stamp: int | None = None
        self._due = 0.0

    def has_changed(self) -> bool:
        if time.monotonic() < self._due:
            return False
        lister = Walker(self._root, Exclusions(()), failures=[])
        stalls.guarded(lambda: lister.signed_files(self.place), _STALL_SECONDS)
        self._due = time.monotonic() + DOWNLOADS_SECONDS
        before = self._stamp
        self._stamp = lister.stamp
        return before != self._stamp


def changes(root: Path, places: Sequence[Place], stop: threading.Event) -> Iterator[list[Place]]:
    """Yield a list for each burst of changes, and an empty one for each idle tick.

    From the first on, none is missed.

    It ends when a folder comes or goes, or the settings change: watch again then, and look at
    everything.
    """
    downloads = [_Downloads(root, place) for place in places if place.exports_only]
    places = [place for place in places if not place.exports_only]
    folders = {Path(os.path.realpath(place.path)): place for place in places if place.path.is_dir()}
    # The operating system watches folders. Single files, and folders still to come, are few enough
    # to poll.
    settings_file = Place(root / "settings.toml", "")
    polled = [*places, settings_file]
    fingerprints = [_fingerprint(place.path) for place in polled]
    for events in _events(list(folders), stop):
        if any(change == watchfiles.Change.deleted and Path(path) in folders for change, path in events):
            # A folder made again at once can get the same inode, but it is no longer watched.
            return
        found = [_within(folders, root, Path(path), change) for change, path in events]
        before = fingerprints
        fingerprints = [_fingerprint(place.path) for place in polled]
        for place, was, now in zip(polled, before, fingerprints, strict=True):
            if was != now:
                if place is settings_file or place.path.is_dir() or place in folders.values():
                    return
                found.append(place._replace(named=False))
        found += [folder.place for folder in downloads if folder.has_changed()]
        yield list(dict.fromkeys(filter(None, found)))


def _events(folders: list[Path], stop: threading.Event) -> Iterator[set[tuple[watchfiles.Change, str]]]:
    if not folders:
        while not stop.wait(TICK_SECONDS):
            yield set()
        return
    try:
        yield from watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=_GATHER_MS,
            step=_LULL_MS,
            stop_event=stop,
            rust_timeout=int(TICK_SECONDS * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
    except (OSError, RuntimeError, UnicodeError) as error:
        raise Unwatchable(str(error)) from error


def _fingerprint(path: Path) -> Fingerprint:
    """A value that changes when a file does, or when a folder is replaced."""
    try:
        status = path.stat()
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return (status.st_ino,)
    log = None if path.name.endswith("-wal") else _fingerprint(Path(f"{path}-wal"))
    return (status.st_ino, status.st_size, status.st_mtime_ns, *(log or ()))


def _within(folders: dict[Path, Place], root: Path, path: Path, change: watchfiles.Change) -> Place | None:
    """The changed path as a whole pass would name it, if such a pass would look at it."""
    top = next((folder for folder in folders if path.is_relative_to(folder)), None)
    if top is None or path.is_relative_to(root) or path.name.endswith("-shm"):
        return None
    inner = path.relative_to(top)
    if NEVER_ENTERED.intersection(inner.parts) or (change != watchfiles.Change.added and path.is_dir()):
        return None
    # A live database changes only its log.
    return Place(Path(str(folders[top].path / inner).removesuffix("-wal")), folders[top].host)
