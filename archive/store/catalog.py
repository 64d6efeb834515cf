"""What source.db knows of each source file and its versions."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from threadkeep.archive import times
from threadkeep.archive.store.blobs import Blob, record_blobs
from threadkeep.archive.store.durable import transaction
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)


class FileKey(NamedTuple):
    host: str
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path


class Seen(NamedTuple):
    signature: str | None
    spot_checked: bool = False
    ignored_by: str | None = None
    error: str | None = None


class Version(NamedTuple):
    id: int
    number: int
    size: int
    path: str  # With the member's name, for a file in a ZIP.
    acquired_at: int


class Copy(NamedTuple):
    """One look at a file. `pieces` (hash, size) replace whatever `version` held from byte `start` on."""

    key: FileKey
    seen: Seen
    version: int | None = None  # None starts a new version.
    start: int = 0
    pieces: list[tuple[bytes, int]] | None = None


def seen_files(db: sqlite3.Connection) -> dict[FileKey, Seen]:
    return {FileKey(*row[:3]): Seen(*row[3:]) for row in db.execute(SQL["seen_files"])}


def seen_file(db: sqlite3.Connection, key: FileKey) -> Seen:
    return Seen(*db.execute(SQL["seen_file"], key._asdict()).fetchone() or [None])


def versions_at(db: sqlite3.Connection, paths: set[str]) -> list[int]:
    return [version_id for version_id, path in db.execute(SQL["version_paths"]) if path in paths]


def latest_version(db: sqlite3.Connection, key: FileKey) -> Version | None:
    row = db.execute(SQL["latest_version"], key._asdict()).fetchone()
    return Version(*row) if row else None


def versions(db: sqlite3.Connection) -> list[Version]:
    return [Version(*row) for row in db.execute(SQL["versions"])]


def version(db: sqlite3.Connection, version_id: int) -> Version:
    return Version(*db.execute(SQL["version"], (version_id,)).fetchone())


def record(db: sqlite3.Connection, blobs: Iterable[Blob], copies: Iterable[Copy]) -> list[Version]:
    """Store a batch in one transaction, so that a file's signature never runs ahead of its bytes."""
    grown = []
    with transaction(db):
        record_blobs(db, blobs)
        for copy in copies:
            (file_id,) = db.execute(SQL["see_file"], copy.key._asdict() | copy.seen._asdict()).fetchone()
            if copy.pieces:
                grown.append(_extend(db, file_id, copy))
    return grown


def _extend(db: sqlite3.Connection, file_id: int, copy: Copy) -> Version:
    version_id = copy.version or db.execute(SQL["add_version"], {"file": file_id}).fetchone()[0]
    db.execute(SQL["cut_ranges"], (version_id, copy.start))
    offset, rows = copy.start, []
    for digest, size in copy.pieces or ():
        rows.append((version_id, offset, digest))
        offset += size
    db.executemany(SQL["add_range"], rows)
    db.execute(SQL["resize"], (offset, times.now(), version_id))
    return version(db, version_id)


def remembered(db: sqlite3.Connection, name: str, first_value: str) -> str:
    if row := db.execute(SQL["meta"], (name,)).fetchone():
        return str(row[0])
    db.execute(SQL["remember"], (name, first_value))
    return first_value


def noted(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute(SQL["meta"], (name,)).fetchone()
    return str(row[0]) if row else None


def note(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute(SQL["note"], (name, str(value)))
