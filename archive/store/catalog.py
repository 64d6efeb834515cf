"""What source.db knows of each source file and its versions."""

import sqlite3
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from .. import times
from .blobs import Blob, record_blobs
from .durable_db import transaction
from .statements import statements

SQL = statements(__file__)
FORGOTTEN = "It holds only what was forgotten."
KEPT_CHANGES = 10_000


class FileKey(NamedTuple):
    host: str
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path

    def hidden(self) -> "FileKey":
        """Return the key to use if nothing of the file is kept, since its name may be a forgotten
        chat's title.
        """
        return FileKey(self.host, f"#{sha256(self.path.encode()).hexdigest()[:32]}")


class Seen(NamedTuple):
    """How a file was when it was last looked at. The `files` table explains the fields."""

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
    # If some of it is blanked, the hash of what the source file has here.
    original: bytes | None = None


class SessionRows(NamedTuple):
    """How one session of a tool's database was when it was stored. The `database_sessions` table has the fields."""

    session: bytes
    stamp: bytes
    digest: bytes
    log: bytes | None = None


class DatabaseCheck(NamedTuple):
    """The last time that all rows of a tool's database were compared. The `database_checks` table has the fields."""

    detectors: str
    checked_at: int
    loose_rows: bytes


class Copy(NamedTuple):
    """One look at a file. `pieces` replace whatever `version` held from byte `start` on."""

    key: FileKey
    seen: Seen
    version: int | None = None  # None starts a new version.
    start: int = 0
    pieces: list[Piece] | None = None
    sessions: Sequence[SessionRows] = ()  # For a database: those that are now stored.
    check: DatabaseCheck | None = None
    source: str | None = None  # The format of a new version, where that is known.


def seen_files(db: sqlite3.Connection) -> dict[FileKey, Seen]:
    return {
        FileKey(host, path): Seen(signature, ignored_by, error)
        for host, path, signature, ignored_by, error in db.execute(SQL["seen_files"])
    }


def seen_file(db: sqlite3.Connection, key: FileKey) -> Seen | None:
    row = db.execute(SQL["seen_file"], key._asdict()).fetchone()
    return Seen(*row) if row else None


def holds_files_under(db: sqlite3.Connection, folder: str) -> bool:
    return db.execute(SQL["files_under"], {"folder": folder}).fetchone() is not None


def warnings(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """List the files that were read to their end but not as they should be, each with the reason."""
    return [(str(FileKey(host, path, member)), error) for host, path, member, error in db.execute(SQL["warnings"])]


def versions_at(db: sqlite3.Connection, paths: set[str]) -> list[int]:
    return [version_id for version_id, path in db.execute(SQL["version_paths"]) if path in paths]


def latest_version(db: sqlite3.Connection, key: FileKey) -> Version | None:
    row = db.execute(SQL["latest_version"], key._asdict()).fetchone()
    return Version(*row) if row else None


def versions(db: sqlite3.Connection) -> list[Version]:
    return [Version(*row) for row in db.execute(SQL["versions"])]


def version(db: sqlite3.Connection, version_id: int) -> Version:
    return Version(*db.execute(SQL["version"], {"version": version_id}).fetchone())


def versions_of(db: sqlite3.Connection, key: FileKey) -> list[int]:
    return [found for (found,) in db.execute(SQL["versions_of"], key._asdict())]


def largest_before(db: sqlite3.Connection, later: Version, limit: int) -> list[int]:
    """Return the ids of the largest earlier versions of the same file."""
    rows = db.execute(SQL["largest_before"], {"version": later.id, "limit": limit})
    return [found for (found,) in rows]


def record(db: sqlite3.Connection, blobs: Iterable[Blob], copies: list[Copy]) -> dict[int, Copy]:
    """Store a batch in one transaction, so that a file's signature never runs ahead of its bytes.

    Returns the copies that added bytes, by their versions' ids.
    """
    grown = {}
    with transaction(db):
        record_blobs(db, blobs)
        for copy in copies:
            file_id = see(db, copy)
            extended = _extend(db, file_id, copy) if copy.pieces else None
            if extended:
                grown[extended.id] = copy
            if copy.sessions or copy.check:
                _note_rows(db, file_id, copy, extended)
        if grown:
            note_change(db, b"".join(piece.hash for copy in copies for piece in copy.pieces or ()))
    return grown


def see(db: sqlite3.Connection, copy: Copy) -> int:
    """Record how the file was seen, and return its id."""
    key = copy.key
    is_problem = copy.seen.error and not copy.seen.ignored_by
    needs_its_name = copy.pieces or key.member or is_problem or latest_version(db, key)
    if not needs_its_name:
        db.execute(SQL["drop_file"], key._asdict())
        key = key.hidden()
    (file_id,) = db.execute(SQL["see_file"], key._asdict() | copy.seen._asdict()).fetchone()
    return int(file_id)


def _extend(db: sqlite3.Connection, file_id: int, copy: Copy) -> Version:
    version_id = copy.version
    if version_id is None:
        (version_id,) = db.execute(SQL["add_version"], {"file": file_id}).fetchone()
    db.execute(SQL["cut_ranges"], {"version": version_id, "start": copy.start})
    offset = copy.start
    rows = []
    for piece in copy.pieces or ():
        rows.append({"version": version_id, "offset": offset, "hash": piece.hash, "original": piece.original})
        offset += piece.size
    db.executemany(SQL["add_range"], rows)
    db.execute(SQL["resize"], {"version": version_id, "size": offset, "now": times.now()})
    return version(db, version_id)


def _note_rows(db: sqlite3.Connection, file_id: int, copy: Copy, extended: Version | None) -> None:
    for session in copy.sessions:
        values = session._asdict() | {"file": file_id, "version": None, "size": None}
        if extended and session.log:
            values |= {"version": extended.id, "size": extended.size}
        db.execute(SQL["note_database_session"], values)
    if copy.check:
        db.execute(SQL["note_database_check"], copy.check._asdict() | {"file": file_id})


def database_check(db: sqlite3.Connection, key: FileKey) -> DatabaseCheck | None:
    row = db.execute(SQL["database_check"], key._asdict()).fetchone()
    return DatabaseCheck(*row) if row else None


def database_sessions(db: sqlite3.Connection, key: FileKey) -> dict[bytes, SessionRows]:
    """Return the database's stored sessions, without their logs."""
    rows = db.execute(SQL["database_sessions"], key._asdict())
    return {session: SessionRows(session, stamp, digest) for session, stamp, digest in rows}


def session_log(db: sqlite3.Connection, key: FileKey, session: bytes) -> tuple[Version, bytes] | None:
    """Return the version that a session's changes can be appended to, and what is noted of it."""
    row = db.execute(SQL["session_log"], key._asdict() | {"session": session}).fetchone()
    if row is None:
        return None
    version_id, log = row
    return version(db, version_id), log


def note_change(db: sqlite3.Connection, content: bytes) -> None:
    """Add a link to the chain of changes.

    Call it in each transaction that changes what the versions hold.
    """
    digest = sha256(last_change(db).encode() + content).digest()[:16]
    db.execute(SQL["add_change"], {"digest": digest})


def last_change(db: sqlite3.Connection) -> str:
    """Name the present state of the versions. It is empty before the first change."""
    row = db.execute(SQL["last_change"]).fetchone()
    if row is None:
        return ""
    number, digest = row
    return f"{number}:{digest.hex()}"


def prune_changes(db: sqlite3.Connection) -> None:
    db.execute(SQL["prune_changes"], {"kept": KEPT_CHANGES})


def last_format_1_version(db: sqlite3.Connection) -> int:
    return int(noted(db, "last_format_1_version") or 0)


def remembered(db: sqlite3.Connection, name: str, first_value: str) -> str:
    """Return the value noted under this name. If there is none yet, `first_value` becomes it."""
    value = noted(db, name)
    if value is not None:
        return value
    db.execute(SQL["remember"], {"name": name, "value": first_value})
    return first_value


def noted(db: sqlite3.Connection, name: str) -> str | None:
    for (value,) in db.execute(SQL["meta"], {"name": name}).fetchall():
        return str(value)
    return None


def note(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute(SQL["note"], {"name": name, "value": str(value)})
