"""One pipeline at a time. The operating system releases the lock, however its holder ends."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from threadkeep.archive.errors import LockedError
from threadkeep.archive.store.files import make_folder, private


@contextmanager
def pipeline_lock(root: Path, on_wait: Callable[[str], None] | None = None, timeout: float = -1) -> Iterator[None]:
    make_folder(root)
    lock, note = FileLock(root / "pipeline.lock", mode=0o600), root / "pipeline.holder"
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
        with open(note, "w", encoding="utf-8", errors="replace", opener=private) as file:
            file.write(f"process {os.getpid()} ({' '.join([Path(sys.argv[0]).name, *sys.argv[1:2]])})")
        yield
    finally:
        lock.release()
