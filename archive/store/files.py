"""Private, durable files."""

import errno
import glob
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError

# With blobs/: an archive, or a backup.
ARCHIVE_MARKS = ("source.db", "pipeline.lock", "threadkeep-inventory.json")
# Ends the name of a file that we are still writing in a tool's folder. No pass reads such a file.
PARTIAL_SUFFIX = ".threadkeep-partial"


def _flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the bytes in the drive's cache.
        import fcntl

        with suppress(OSError):  # Network file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    # Windows cannot open a folder, and NTFS journals the rename itself.
    if sys.platform == "win32":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _flush(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def private(path: str, flags: int) -> int:
    """Open a file so that only its owner can read it. This is an `opener` for `open`."""
    return os.open(path, flags, 0o600)


def create_private(path: Path) -> None:
    """Create the file if it is missing.

    Opening and closing an existing database would drop SQLite's locks.
    """
    if not path.exists():
        open(path, "ab", opener=private).close()


def write_durably(path: Path, parts: Iterable[bytes]) -> None:
    """Replace the file. After a crash at any moment, it has its old content or all of the new."""
    make_folder(path.parent)
    temporary = path.with_name(f"{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        _write(temporary, parts)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def create_durably(path: Path, parts: Iterable[bytes]) -> None:
    """Make a file that appears whole or not at all. Raises FileExistsError rather than replace one."""
    make_folder(path.parent)
    for left_by_a_kill in path.parent.glob(f".{glob.escape(path.name)}.*{PARTIAL_SUFFIX}"):
        left_by_a_kill.unlink(missing_ok=True)
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        _write(temporary, parts)
        try:
            os.link(temporary, path)  # Unlike a rename, it fails if the name is taken.
        except OSError:
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
            temporary.rename(path)  # The file system has no hard links.
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def _write(path: Path, parts: Iterable[bytes]) -> None:
    with open(path, "wb", opener=private) as file:
        file.writelines(parts)
        file.flush()
        _flush(file.fileno())


def outside_archive(root: Path, path: Path) -> Path:
    """Resolve the path of a command's output. Raises if it is in an archive or a backup."""
    target = path.expanduser().resolve()
    for folder in (target, *target.parents):
        if folder == root or (folder.exists() and root.exists() and folder.samefile(root)):
            raise UsageError(f"{target} is inside the archive. Write to another place.")
        if _is_archive(folder):
            raise UsageError(f"{target} is inside another archive, or a backup. Write to another place.")
    return target


def _is_archive(folder: Path) -> bool:
    return (folder / "blobs").is_dir() and any((folder / mark).exists() for mark in ARCHIVE_MARKS)
