"""The folder that holds a merge's plain copies of the other side's databases.

It is inside the archive, so that what a killed merge leaves is as private as the archive, and `forget` can remove it.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..store.files import make_folder

_FOLDER = "merging"


def _lock_of(root: Path) -> FileLock:
    return FileLock(root / "merge.lock", mode=0o600)


@contextmanager
def folder(root: Path) -> Iterator[Path]:
    """Give an empty folder, once no other merge uses it. Never call it while holding the pipeline lock."""
    make_folder(root)
    with _lock_of(root):
        shutil.rmtree(root / _FOLDER, ignore_errors=True)
        make_folder(root / _FOLDER)
        try:
            yield root / _FOLDER
        finally:
            shutil.rmtree(root / _FOLDER, ignore_errors=True)


def remove_leftovers(root: Path) -> None:
    """Remove what a killed merge left. A merge that is running removes its own."""
    if (root / _FOLDER).exists():
        with suppress(Timeout), _lock_of(root).acquire(timeout=0):
            shutil.rmtree(root / _FOLDER, ignore_errors=True)
