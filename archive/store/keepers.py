"""Whether a watcher or `threadkeep up` is keeping the archive current.

Each holds a lock, which the operating system releases however its holder ends. Each also leaves a note while it works.
The note is looked at first, so that with neither running the answer costs two stats and no import.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from .files import create_private

Keeper = Literal["watcher", "up"]
_WATCHER_LOCK = "watcher.lock"
_WATCHER_NOTE = "watcher.current"


def keeper(root: Path) -> Keeper | None:
    """Name what keeps the archive current now. A watcher follows each change, and `up` reads them nightly."""
    if (root / _WATCHER_NOTE).exists() and _is_held(root / _WATCHER_LOCK):
        return "watcher"
    if (root / "prefect" / "up.json").exists() and _is_held(root / "prefect" / "up.lock"):
        return "up"
    return None


def is_watched(root: Path) -> bool:
    return keeper(root) is not None


def _is_held(path: Path) -> bool:
    from filelock import FileLock, Timeout  # It is slow to load.

    try:
        with FileLock(path, mode=0o600).acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # The archive is on a read-only disk.
        return False


class WatcherSign:
    """A watcher's sign that it is keeping up. Of several watchers, the one that holds the lock shows it."""

    def __init__(self, root: Path) -> None:
        from filelock import FileLock  # It is slow to load.

        self._lock = FileLock(root / _WATCHER_LOCK, mode=0o600)
        self._note = root / _WATCHER_NOTE

    def show(self) -> None:
        if self._lock.is_locked:
            return
        with suppress(OSError):  # Another watcher has the lock, or `keeper` has it for an instant.
            self._lock.acquire(timeout=0)
            create_private(self._note)

    def withdraw(self) -> None:
        if self._lock.is_locked:
            with suppress(OSError):
                self._note.unlink()
            self._lock.release()
