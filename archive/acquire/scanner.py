"""Finding the files that are new or changed. An unchanged file costs one stat."""

import logging
import os
import socket
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...schemas.settings import Settings
from .. import sources, stalls
from ..errors import StalledError
from ..ids import digest63, public
from ..store import catalog, memo
from ..store.catalog import FileKey, Seen
from . import downloads
from .containers import is_read_last
from .exclusions import Exclusions
from .walker import DATABASE_SUFFIXES, Place, SignedFile, Walker, places, printable

logger = logging.getLogger(__name__)
# Raise it when more unknown files or tables are kept, so that those which were passed over are looked at again.
KEEPING_VERSION = 2
_USUAL_EXPANSION = 4


class Candidate(NamedTuple):
    path: str
    key: FileKey
    signature: str
    size: int
    new_bytes: int  # An estimate of the work in it.
    named: bool = False
    folder: str = ""  # The place in which it was found.
    next_member: int = 0  # Where to go on from, in a ZIP.
    exports_only: bool = False  # It is a download, of which only chats and their attachments are kept.


@dataclass
class Scan:
    places: list[Place]
    changed: list[Candidate] = field(default_factory=list)
    # Every file met that is not known to be something else.
    paths: set[str] = field(default_factory=set)
    failures: list[tuple[str, str]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    stamp: int = 0  # It changes when any file in the places does.


def detectors(exclude: Sequence[str]) -> str:
    """Return a digest that changes whenever a file that was passed over might now be taken."""
    rules = (sorted(sources.versions().items()), KEEPING_VERSION, *exclude)
    return public(digest63(repr(rules).encode()))


def local_host(db: sqlite3.Connection, settings: Settings) -> str:
    """Return this machine's name.

    It is read only once, since a laptop's changes with its network.
    """
    return settings.host or catalog.remembered(db, "host", socket.gethostname())


def scan(root: Path, db: sqlite3.Connection, where: list[Place], settings: Settings, *, few: bool = False) -> Scan:
    """Find the files that changed.

    With `few`, each is looked up by itself, which beats loading them all.
    """
    result = Scan(where)
    look_up = partial(catalog.seen_file, db) if few or not where else catalog.seen_files(db).get
    current = detectors(settings.exclude)
    walker = Walker(root, Exclusions(settings.exclude), result.failures)
    for place in where:
        try:
            files = stalls.guarded(partial(walker.signed_files, place), settings.stall_seconds)
            if place.exports_only:
                files = stalls.guarded(partial(_exports, root, place, files, settings), settings.stall_seconds)
        except StalledError as error:
            result.failures.append((printable(str(place.path)), str(error)))
            continue
        if place.configured and not files and _is_missing(db, place):
            result.missing.append(printable(str(place.path)))
        for path, status, signature in files:
            key = FileKey(place.host, printable(path))
            if key.path in result.paths:
                continue
            named = place.named and path == str(place.path)
            # Which of its tables are copied depends on the sources.
            if path.endswith(DATABASE_SUFFIXES):
                signature += f":{current}"
            before = look_up(key) or look_up(key.hidden()) or Seen(None)
            stale = before.ignored_by not in (None, current)
            if signature != before.signature or stale or (named and before.error):
                new_bytes = _new_bytes(path, status, before)
                candidate = Candidate(
                    path,
                    key,
                    signature,
                    status.st_size,
                    new_bytes,
                    named,
                    folder=str(place.path),
                    exports_only=place.exports_only,
                )
                result.changed.append(candidate)
            elif before.ignored_by and before.error:
                continue
            result.paths.add(key.path)
    result.stamp = walker.stamp
    result.changed.sort(key=lambda candidate: is_read_last(candidate.path))
    logger.debug("Looked at %d files, of which %d changed", len(result.paths), len(result.changed))
    return result


def _exports(root: Path, place: Place, files: list[SignedFile], settings: Settings) -> list[SignedFile]:
    """Keep the downloads that are chat exports. Of the others, not even a name is stored."""
    rules = detectors(settings.exclude)
    known = memo.recall(root, "downloads", rules) or {}
    verdicts = dict(known)
    paths = [path for path, _, _ in files]
    picked = downloads.exports_among(place.path, paths, settings.max_record_bytes, verdicts)
    if verdicts != known:
        memo.keep(root, "downloads", rules, verdicts)
    # With another signature, naming the file later reads whatever else it holds.
    return [(path, status, f"{signature}:export") for path, status, signature in files if path in picked]


def _new_bytes(path: str, status: os.stat_result, before: Seen) -> int:
    new_bytes = status.st_size
    if before.signature:
        inode, size, *_ = before.signature.split(":")
        # Of a database only the changed rows are stored, and it may change without growing.
        has_grown = int(size) < status.st_size or (int(size) == status.st_size and path.endswith(DATABASE_SUFFIXES))
        if int(inode) == status.st_ino and has_grown:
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
