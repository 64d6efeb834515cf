"""Finding the files that are new or changed. An unchanged file costs one stat."""

import errno
import logging
import os
import socket
import sqlite3
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...schemas.settings import Settings, SourceFolder
from .. import sources, stalls
from ..errors import StalledError
from ..ids import digest63, public
from ..sources.places.base import Finder
from ..store import catalog
from ..store.catalog import FileKey, Seen
from ..store.files import ARCHIVE_MARKS
from .containers import is_read_last
from .exclusions import Exclusions

logger = logging.getLogger(__name__)
# Raise it when more unknown files or tables are kept, so that those which were passed over are looked at again.
KEEPING_VERSION = 1
_USUAL_EXPANSION = 4
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
NEVER_ENTERED = {".git", "node_modules", "__pycache__"}
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Place(NamedTuple):
    path: Path
    host: str
    named: bool = False  # The user asked for it, so it is an error if it cannot be read.
    configured: bool = False  # It is in the settings, so the user is told if it is not there.


class Candidate(NamedTuple):
    path: str
    key: FileKey
    signature: str
    size: int
    new_bytes: int  # An estimate of the work in it.
    named: bool = False
    folder: str = ""  # The place in which it was found.
    next_member: int = 0  # Where to go on from, in a ZIP.


@dataclass
class Scan:
    places: list[Place]
    changed: list[Candidate] = field(default_factory=list)
    # Every file met that is not known to be something else.
    paths: set[str] = field(default_factory=set)
    failures: list[tuple[str, str]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def detectors(root: Path, exclude: Sequence[str]) -> str:
    """Return a digest that changes whenever a file that was passed over might now be taken."""
    rules = (sorted(sources.versions(root).items()), KEEPING_VERSION, *exclude)
    return public(digest63(repr(rules).encode()))


def printable(path: str) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def local_host(db: sqlite3.Connection, settings: Settings) -> str:
    """Return this machine's name.

    It is read only once, since a laptop's changes with its network.
    """
    return settings.host or catalog.remembered(db, "host", socket.gethostname())


def places(paths: Sequence[Path], settings: Settings, host: str, root: Path | None = None) -> list[Place]:
    """List the named paths; with none, every tool's usual folders and the configured ones."""
    folders = [entry if isinstance(entry, SourceFolder) else SourceFolder(path=entry) for entry in settings.sources]
    configured = [Place(_absolute(folder.path), folder.host or host, configured=True) for folder in folders]
    if paths:
        return [Place(path, _host_of(path, configured) or host, named=True) for path in map(_absolute, paths)]
    usual = [Place(folder, host) for find in sources.finders(root) for folder in usual_folders(find)]
    return list(dict.fromkeys([*usual, *configured]))


def usual_folders(find: Finder | None) -> list[Path]:
    """List where a tool keeps its files on this machine."""
    return [_absolute(folder) for folder in find(Path.home(), os.environ)] if find else []


def _host_of(path: Path, configured: list[Place]) -> str | None:
    """Return the host of the innermost configured folder that holds the path."""
    around = [place for place in configured if path.is_relative_to(place.path)]
    return max(around, key=lambda place: len(place.path.parts)).host if around else None


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))


def scan(root: Path, db: sqlite3.Connection, where: list[Place], settings: Settings, *, few: bool = False) -> Scan:
    """Find the files that changed.

    With `few`, each is looked up by itself, which beats loading them all.
    """
    result = Scan(where)
    look_up = partial(catalog.seen_file, db) if few else catalog.seen_files(db).get
    current = detectors(root, settings.exclude)
    walker = Walker(root, Exclusions(settings.exclude), result.failures)
    for place in where:
        try:
            files = stalls.guarded(partial(walker.all_files, place), settings.stall_seconds)
        except StalledError as error:
            result.failures.append((printable(str(place.path)), str(error)))
            continue
        if place.configured and not files and _is_missing(db, place):
            result.missing.append(printable(str(place.path)))
        for path, status in files:
            key = FileKey(place.host, printable(path))
            if key.path in result.paths:
                continue
            named = place.named and path == str(place.path)
            signature = _signature(path, status)
            # Which of its tables are copied depends on the sources.
            if path.endswith(_DATABASE_SUFFIXES):
                signature += f":{current}"
            before = look_up(key) or look_up(key.hidden()) or Seen(None)
            stale = before.ignored_by not in (None, current)
            if signature != before.signature or stale or (named and before.error):
                new_bytes = _new_bytes(path, status, before)
                candidate = Candidate(path, key, signature, status.st_size, new_bytes, named, str(place.path))
                result.changed.append(candidate)
            elif before.ignored_by and before.error:
                continue
            result.paths.add(key.path)
    result.changed.sort(key=lambda candidate: is_read_last(candidate.path))
    logger.debug("Looked at %d files, of which %d changed", len(result.paths), len(result.changed))
    return result


def _new_bytes(path: str, status: os.stat_result, before: Seen) -> int:
    new_bytes = status.st_size
    if before.signature:
        inode, size, *_ = before.signature.split(":")
        if int(inode) == status.st_ino and int(size) < status.st_size:
            new_bytes -= int(size)
    return new_bytes * _USUAL_EXPANSION if path.endswith((".zip", ".zst", ".gz")) else new_bytes


def _is_missing(db: sqlite3.Connection | None, place: Place) -> bool:
    """Whether it is not there, or is empty although files came from it, as a mount point is without
    its drive.
    """
    try:
        is_empty = place.path.is_dir() and not os.listdir(place.path)
        if is_empty and db:
            return catalog.holds_files_under(db, printable(f"{place.path}{os.sep}"))
        return not place.path.exists()
    except OSError:
        return True


def missing_sources(db: sqlite3.Connection | None, settings: Settings) -> list[str]:
    """List the configured folders that are not there, or do not answer."""
    if not settings.sources:
        return []
    missing = []
    for place in places((), settings, ""):
        try:
            if place.configured and stalls.guarded(partial(_is_missing, db, place), settings.stall_seconds):
                missing.append(printable(str(place.path)))
        except StalledError:
            missing.append(printable(str(place.path)))
    return missing


def _signature(path: str, status: os.stat_result) -> str:
    # The change time catches a rewrite that keeps the size and restores the modification time.
    signature = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if path.endswith(_DATABASE_SUFFIXES):  # A live database's latest commits are in its WAL.
        with suppress(OSError):
            wal = os.stat(f"{path}-wal")
            if wal.st_size:
                signature += f":{wal.st_size}:{wal.st_mtime_ns}"
    return signature


class Walker:
    """Lists the files in a place. It enters no folder twice, and never the archive."""

    def __init__(self, root: Path, exclusions: Exclusions, failures: list[tuple[str, str]]) -> None:
        self._exclusions = exclusions
        self._failures = failures
        self._entered = {_folder_identity(str(root), root.stat())} if root.exists() else set()

    def all_files(self, place: Place) -> list[tuple[str, os.stat_result]]:
        return list(self.files(place))

    def files(self, place: Place) -> Iterator[tuple[str, os.stat_result]]:
        top = str(place.path)
        todo = [top]
        while todo:
            path = todo.pop()
            if self._exclusions.covers(path):
                continue
            try:
                status = os.stat(path)
                stalls.progress()
                if stat.S_ISREG(status.st_mode):
                    yield path, status
                elif stat.S_ISDIR(status.st_mode):
                    todo += self._inside(path, status)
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


def _folder_identity(path: str, status: os.stat_result) -> tuple[int, int] | str:
    """Identify a folder by its inode, or by its path on the file systems that give every folder the
    inode 0.
    """
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
