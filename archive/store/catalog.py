"""What source.db knows of each source file and its versions."""

import sqlite3
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from .. import times
from .blobs import Blob, record_blobs
from .durable_db import transaction
from .statements import statements

SQL = statements(__file__)
KEPT_CHANGES = 10_000


class FileKey(NamedTuple):
    host: str
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    def hidden(self) -> "FileKey":
        """The key of a file of which nothing is kept. Its name may be a forgotten chat's title."""
        return FileKey(self.host, f"#{sha256(self.path.encode()).hexdigest()[:32]}")


class Seen(NamedTuple):
    signature: str | None
    ignored_by: str | None = None
    error: str | None = None


class Version(NamedTuple):
    id: int
    number: int
    size: int
    path: str  # With the member's name, for a file in a ZIP.
    acquired_at: int


class Piece(NamedTuple):
    hash: bytes
    size: int
    original: bytes | None = None  # If some of it is blanked, the hash of what the source file has here.


class Copy(NamedTuple):
    """One look at a file. `pieces` replace whatever `version` held from byte `start` on."""

    key: FileKey
    seen: Seen
    version: int | None = None  # None starts a new version.
    start: int = 0
    pieces: list[Piece] | None = None


def seen_files(db: sqlite3.Connection) -> dict[FileKey, Seen]:
    return {FileKey(*row[:3]): Seen(*row[3:]) for row in db.execute(SQL["seen_files"])}


def seen_file(db: sqlite3.Connection, key: FileKey) -> Seen | None:
    row = db.execute(SQL["seen_file"], key._asdict()).fetchone()
    return Seen(*row) if row else None


def holds_files_under(db: sqlite3.Connection, folder: str) -> bool:
    return db.execute(SQL["files_under"], {"folder": folder}).fetchone() is not None


def versions_at(db: sqlite3.Connection, paths: set[str]) -> list[int]:
    return [version_id for version_id, path in db.execute(SQL["version_paths"]) if path in paths]


def latest_version(db: sqlite3.Connection, key: FileKey) -> Version | None:
    row = db.execute(SQL["latest_version"], key._asdict()).fetchone()
    return Version(*row) if row else None


def versions(db: sqlite3.Connection) -> list[Version]:
    return [Version(*row) for row in db.execute(SQL["versions"])]


def version(db: sqlite3.Connection, version_id: int) -> Version:
    return Version(*db.execute(SQL["version"], (version_id,)).fetchone())


def versions_of(db: sqlite3.Connection, key: FileKey) -> list[int]:
    return [found for (found,) in db.execute(SQL["versions_of"], key._asdict())]


def largest_before(db: sqlite3.Connection, later: Version, limit: int) -> list[int]:
    """The ids of the largest earlier versions of the same file."""
    return [found for (found,) in db.execute(SQL["largest_before"], {"version": later.id, "limit": limit})]


def record(db: sqlite3.Connection, blobs: Iterable[Blob], copies: list[Copy]) -> list[Version]:
    """Store a batch in one transaction, so that a file's signature never runs ahead of its bytes."""
    grown = []
    with transaction(db):
        record_blobs(db, blobs)
        for copy in copies:
            file_id = _see(db, copy)
            if copy.pieces:
                grown.append(_extend(db, file_id, copy))
        if grown:
            note_change(db, b"".join(piece.hash for copy in copies for piece in copy.pieces or ()))
    return grown


def _see(db: sqlite3.Connection, copy: Copy) -> int:
    key = copy.key
    is_problem = copy.seen.error and not copy.seen.ignored_by
    if not (copy.pieces or key.member or is_problem or latest_version(db, key)):
        db.execute(SQL["drop_file"], key._asdict())
        key = key.hidden()
    return int(db.execute(SQL["see_file"], key._asdict() | copy.seen._asdict()).fetchone()[0])


def _extend(db: sqlite3.Connection, file_id: int, copy: Copy) -> Version:
    version_id = copy.version or db.execute(SQL["add_version"], {"file": file_id}).fetchone()[0]
    db.execute(SQL["cut_ranges"], (version_id, copy.start))
    offset = copy.start
    rows = []
    for piece in copy.pieces or ():
        rows.append((version_id, offset, piece.hash, piece.original))
        offset += piece.size
    db.executemany(SQL["add_range"], rows)
    db.execute(SQL["resize"], (offset, times.now(), version_id))
    return version(db, version_id)


def note_change(db: sqlite3.Connection, content: bytes) -> None:
    """Call in each transaction that changes what the versions hold."""
    digest = sha256(last_change(db).encode() + content).digest()[:16]
    db.execute(SQL["add_change"], (digest,))


def last_change(db: sqlite3.Connection) -> str:
    """Names the present state of the versions. It is empty before the first change."""
    row = db.execute(SQL["last_change"]).fetchone()
    return f"{row[0]}:{row[1].hex()}" if row else ""


def has_change(db: sqlite3.Connection, change: str) -> bool:
    """Whether this source.db is in the state that `last_change` named, or has come from it."""
    number, _, digest = change.partition(":")
    return db.execute(SQL["has_change"], (int(number), bytes.fromhex(digest))).fetchone() is not None


def prune_changes(db: sqlite3.Connection) -> None:
    db.execute(SQL["prune_changes"], (KEPT_CHANGES,))


def last_format_1_version(db: sqlite3.Connection) -> int:
    return int(noted(db, "last_format_1_version") or 0)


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
