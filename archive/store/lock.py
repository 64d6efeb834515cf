"""One pipeline at a time. The operating system releases the lock, however its holder ends."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import LockedError
from .files import make_folder, private

_holders: dict[Path, int] = {}  # The thread that holds each archive, within this process.


def _lock_of(root: Path) -> FileLock:
    return FileLock(root / "pipeline.lock", mode=0o600)


def is_mine(root: Path) -> bool:
    return _holders.get(root) == threading.get_ident()


def is_held(root: Path) -> bool:
    try:
        with _lock_of(root).acquire(timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def pipeline_lock(root: Path, on_wait: Callable[[str], None] | None = None, timeout: float = -1) -> Iterator[None]:
    """Hold the archive's lock. If another process has it, `on_wait` is told which."""
    make_folder(root)
    lock = _lock_of(root)
    note = root / "pipeline.holder"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        holder = (note.exists() and note.read_text("utf-8", "replace")) or "another process"
        if on_wait:
            on_wait(f"Waiting for {holder}, which is writing to the archive.")
        try:
            lock.acquire(timeout=timeout)
        except Timeout:
            raise LockedError(f"The archive is in use by {holder}.") from None
    try:
        _holders[root] = threading.get_ident()
        # A full disk must not stop the commands that free space.
        with suppress(OSError), open(note, "w", encoding="utf-8", errors="replace", opener=private) as file:
            command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:2]])
            file.write(f"process {os.getpid()} ({command})")
        yield
    finally:
        _holders.pop(root, None)
        lock.release()
