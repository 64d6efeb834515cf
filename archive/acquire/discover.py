"""Finding the files that are new or changed. An unchanged file costs one stat."""

import errno
import fnmatch
import os
import re
import socket
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive import sources
from threadkeep.archive.ids import digest63, public
from threadkeep.archive.store import catalog
from threadkeep.archive.store.catalog import FileKey, Seen
from threadkeep.schemas.settings import Settings, SourceFolder

# A large file that grew was only spot-checked. Once it has rested this long, all of it is compared.
REST_SECONDS = 600
_USUAL_EXPANSION = 4
NEVER_ENTERED = {".git", "node_modules", "__pycache__"}
_ARCHIVE_MARKS = ("source.db", "pipeline.lock", "threadkeep-inventory.json")  # Another archive, or a backup.
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Place(NamedTuple):
    path: Path
    host: str
    named: bool = False  # The user asked for it, so it is an error if it cannot be read.


class Candidate(NamedTuple):
    path: str
    key: FileKey
    signature: str
    size: int
    new_bytes: int  # An estimate of the work in it.
    named: bool = False
    may_spot_check: bool = False
    next_member: int = 0  # Where to go on from, in a ZIP.


@dataclass
class Scan:
    places: list[Place]
    changed: list[Candidate] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)  # Every file met that is not known to be something else.
    failures: list[tuple[str, str]] = field(default_factory=list)


def detectors() -> str:
    """Changes whenever a file that was passed over might now be recognised."""
    return public(digest63(sources.versions().encode()))


def printable(path: str) -> str:
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def local_host(db: sqlite3.Connection, settings: Settings) -> str:
    """The host name is read once: a laptop's changes with its network."""
    return settings.host or catalog.remembered(db, "host", socket.gethostname())


def places(paths: Sequence[Path], settings: Settings, host: str) -> list[Place]:
    """The named paths; with none, every tool's usual folders and the configured ones."""
    folders = [entry if isinstance(entry, SourceFolder) else SourceFolder(path=entry) for entry in settings.sources]
    configured = [Place(_absolute(folder.path), folder.host or host) for folder in folders]
    if paths:
        hosts = [*sorted(configured, key=lambda place: -len(place.path.parts)), Place(Path(), host)]
        return [
            Place(path, next(p.host for p in hosts if p is hosts[-1] or path.is_relative_to(p.path)), named=True)
            for path in map(_absolute, paths)
        ]
    usual = (folder for s in sources.registry().values() if s.folders for folder in s.folders(Path.home(), os.environ))
    return list(dict.fromkeys([*(Place(_absolute(folder), host) for folder in usual), *configured]))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))


def scan(root: Path, db: sqlite3.Connection, where: list[Place], settings: Settings, *, few: bool = False) -> Scan:
    """With `few`, each file is looked up by itself, which beats loading them all."""
    result, seen, current = Scan(where), None if few else catalog.seen_files(db), detectors()
    walker = Walker(root, settings.exclude, result.failures)
    for place in where:
        for path, status in walker.files(place):
            key = FileKey(place.host, printable(path))
            if key.path in result.paths:
                continue
            named = place.named and path == str(place.path)
            signature = _signature(path, status)
            before = catalog.seen_file(db, key) if seen is None else seen.get(key, Seen(None))
            rested = time.time() - status.st_mtime > REST_SECONDS
            stale = before.ignored_by not in (None, current) or (before.spot_checked and rested)
            if signature != before.signature or stale or (named and before.error):
                inode, size = map(int, (before.signature or "-1:0").split(":")[:2])
                grew = inode == status.st_ino and size < status.st_size
                new_bytes = (status.st_size - size * grew) * (
                    _USUAL_EXPANSION if path.endswith((".zip", ".zst", ".gz")) else 1
                )
                result.changed.append(
                    Candidate(path, key, signature, status.st_size, new_bytes, named, grew and not rested)
                )
            elif before.ignored_by and before.error:
                continue
            result.paths.add(key.path)
    return result


def _signature(path: str, status: os.stat_result) -> str:
    # The change time catches a rewrite that keeps the size and restores the modification time.
    signature = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    if path.endswith((".db", ".sqlite")):  # A live database's latest commits are in its WAL.
        with suppress(OSError):
            wal = os.stat(f"{path}-wal")
            signature += f":{wal.st_size}:{wal.st_mtime_ns}" if wal.st_size else ""
    return signature


class Walker:
    def __init__(self, root: Path, exclude: Sequence[str], failures: list[tuple[str, str]]) -> None:
        self._failures = failures
        globs = [os.path.expanduser(pattern).replace("\\", "/").rstrip("/") for pattern in exclude]
        either = "|".join(
            fnmatch.translate(f"{start}{g}{end}") for g in globs for start in ("", "*/") for end in ("", "/*")
        )
        self._excluded = re.compile(either).match if either else None
        own = root.stat()
        self._entered = {(own.st_dev, own.st_ino)}

    def files(self, place: Place) -> Iterator[tuple[str, os.stat_result]]:
        top = str(place.path)
        todo = [top]
        while todo:
            path = todo.pop()
            if self._excluded and self._excluded(path.replace("\\", "/")):
                continue
            try:
                status = os.stat(path)
                if stat.S_ISREG(status.st_mode):
                    yield path, status
                elif stat.S_ISDIR(status.st_mode):
                    todo += self._inside(path, status)
                elif place.named and path == top:
                    self._failures.append((printable(path), "Not a file or a folder."))
            except OSError as error:
                # Agents delete files as we walk, and most tools' folders are not on this machine at all.
                if error.errno not in _ABSENT or (place.named and path == top):
                    self._failures.append((printable(path), error.strerror or str(error)))

    def _inside(self, folder: str, status: os.stat_result) -> list[str]:
        if (status.st_dev, status.st_ino) in self._entered:
            return []
        self._entered.add((status.st_dev, status.st_ino))
        names = set(os.listdir(folder)) - NEVER_ENTERED
        if not names.isdisjoint(_ARCHIVE_MARKS) and "blobs" in names:  # They would pass for compressed transcripts.
            return []
        return [f"{folder.rstrip(os.sep)}{os.sep}{name}" for name in sorted(names, reverse=True)]
