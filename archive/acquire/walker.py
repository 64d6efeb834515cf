"""The places that a pass reads, and the files in them."""

import errno
import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_intdigest

from ...schemas.settings import Settings, SourceFolder
from .. import sources, stalls
from ..sources.places.base import Finder
from ..store.files import ARCHIVE_MARKS, PARTIAL_SUFFIX
from .exclusions import Exclusions

DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".vscdb")
# A larger database is compared row by row only this often. In between, its indexes say what changed.
SMALL_DATABASE_BYTES = 16 << 20
DATABASE_CHECK_SECONDS = 3600
_DAY_SECONDS = 86_400
NEVER_ENTERED = {".git", "node_modules", "__pycache__"}
# A browser gives a download that is not finished another ending, such as .part or .crdownload.
_EXPORT_SUFFIXES = (".zip", ".dms", ".json", ".jsonl", ".html")
# What lies at the top of an export that Safari, or its user, has unpacked.
_SIGN_OF_UNPACKED_EXPORT = re.compile(r"conversations(?:-\d+)?\.json|archive_browser\.html|My Activity|ttl")
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


SignedFile = tuple[str, os.stat_result, str]  # A path, its status and its `signature`.


class Place(NamedTuple):
    path: Path
    host: str
    named: bool = False  # The user asked for it, so it is an error if it cannot be read.
    configured: bool = False  # It is in the settings, so the user is told if it is not there.
    exports_only: bool = False  # It is the downloads folder.


def printable(path: str) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def places(
    paths: Sequence[Path], settings: Settings, host: str, finders: Iterable[Finder] | None = None
) -> list[Place]:
    """List the named paths; with none, every tool's usual folders and the configured ones."""
    folders = [entry if isinstance(entry, SourceFolder) else SourceFolder(path=entry) for entry in settings.sources]
    configured = [Place(_absolute(folder.path), folder.host or host, configured=True) for folder in folders]
    if paths:
        return [Place(path, _host_of(path, configured) or host, named=True) for path in map(_absolute, paths)]
    usual = [Place(folder, host) for find in finders or sources.finders() for folder in usual_folders(find)]
    found = list(dict.fromkeys([*usual, *configured]))
    if settings.downloads_folder:  # It comes last, so that a source inside it is read as a source.
        found.append(Place(_absolute(settings.downloads_folder), host, exports_only=True))
    return found


def usual_folders(find: Finder | None) -> list[Path]:
    """List where a tool keeps its files on this machine."""
    return [_absolute(folder) for folder in find(Path.home(), os.environ)] if find else []


def _host_of(path: Path, configured: list[Place]) -> str | None:
    """Return the host of the innermost configured folder that holds the path."""
    around = [place for place in configured if path.is_relative_to(place.path)]
    return max(around, key=lambda place: len(place.path.parts)).host if around else None


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))


def signature(path: str, status: os.stat_result) -> str:
    # The change time catches a rewrite that keeps the size and restores the modification time.
    marks = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if sys.platform == "win32":  # It gives no change time, so there each file is compared again once a day.
        marks += f":{time.time() // _DAY_SECONDS:.0f}"
    if path.endswith(DATABASE_SUFFIXES):  # A live database's latest commits are in its WAL.
        changed_at = max(status.st_mtime, status.st_ctime)
        with suppress(OSError):
            wal = os.stat(f"{path}-wal")
            if wal.st_size:
                marks += f":{wal.st_size}:{wal.st_mtime_ns}"
                changed_at = max(changed_at, wal.st_mtime)
        # So that the last change is followed by a complete comparison, though no other change comes.
        if status.st_size > SMALL_DATABASE_BYTES and time.time() - changed_at >= DATABASE_CHECK_SECONDS:
            marks += ":quiet"
    return marks


class Walker:
    """Lists the files in a place. It enters no folder twice, and never the archive."""

    def __init__(self, root: Path, exclusions: Exclusions, failures: list[tuple[str, str]]) -> None:
        self._exclusions = exclusions
        self._failures = failures
        self.stamp = 0  # A digest of all that `signed_files` has listed, in whatever order.
        self._entered = {_folder_identity(str(root), root.stat())} if root.exists() else set()

    def signed_files(self, place: Place) -> list[SignedFile]:
        """List the files, each with its status and its `signature`."""
        files = [(path, status, signature(path, status)) for path, status in self.files(place)]
        for path, _, marks in files:
            self.stamp += xxh3_128_intdigest(os.fsencode(f"{path}\0{marks}"))
        return files

    def files(self, place: Place) -> Iterator[tuple[str, os.stat_result]]:
        top = str(place.path)
        todo = [top]
        while todo:
            path = todo.pop()
            if path.endswith(PARTIAL_SUFFIX) or self._exclusions.covers(path):
                continue
            try:
                status = os.stat(path)
                stalls.progress()
                if stat.S_ISREG(status.st_mode):
                    yield path, status
                elif stat.S_ISDIR(status.st_mode):
                    inside = self._inside(path, status)
                    todo += filter(_may_be_export, inside) if place.exports_only and path == top else inside
                elif place.named and path == top:
                    self._failures.append((printable(path), "Not a file or a folder."))
            except OSError as error:
                # Agents delete files as we walk, and most tools' folders are not on this machine at
                # all.
                if error.errno not in _ABSENT or (place.named and path == top):
                    self._failures.append((printable(path), error.strerror or str(error)))

    def _inside(self, folder: str, status: os.stat_result) -> list[str]:
        identity = _folder_identity(folder, status)
        if identity in self._entered:
            return []
        self._entered.add(identity)
        names = set(os.listdir(folder)) - NEVER_ENTERED
        # They would pass for compressed transcripts.
        if "blobs" in names and not names.isdisjoint(ARCHIVE_MARKS):
            return []
        return [f"{folder.rstrip(os.sep)}{os.sep}{name}" for name in sorted(names, reverse=True)]


def _may_be_export(path: str) -> bool:
    """Judge a download by names alone, so that listing the folder opens no file and stays shallow."""
    if os.path.basename(path).startswith("."):
        return False
    try:
        names = os.listdir(path)
    except OSError:
        return os.path.isfile(path) and path.lower().endswith(_EXPORT_SUFFIXES)
    return ".git" not in names and any(map(_SIGN_OF_UNPACKED_EXPORT.fullmatch, names))


def _folder_identity(path: str, status: os.stat_result) -> tuple[int, int] | str:
    """Identify a folder by its inode, or by its path on the file systems that give every folder the inode 0."""
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
