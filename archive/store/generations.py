"""Generations of index.db and search.db.

They use apsw, whose SQLite is the same on every platform.
"""

import itertools
import json
import os
import re
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

import apsw

from ..errors import DamagedError, NotFoundError, ThreadkeepError, describe_bug
from .files import create_private, make_folder, write_durably
from .statements import ddl

Tier = Literal["index", "search"]
# `kept` is an index that holds text whose raw bytes are lost, and that had to make way for a new
# one.
Pointer = Literal["current", "next", "kept"]
# Any change to the DDL makes the next pass rebuild. Raise a number too when readers cannot use the
# old tier meanwhile.
SCHEMA_VERSIONS: dict[Tier, int] = {"index": 5, "search": 3}
_OTHER_SOURCE = "was built from another source.db, or from a later state of this one"
MOST_WAL_BYTES = 128 << 20
_WRITER_CACHE_KIB = {"index": 48 << 10, "search": 1 << 10}  # The search index writes each page once.
_BUSY_MS = 60_000
_READER_GRACE_MS = 3000
_DAMAGE = (apsw.CorruptError, apsw.NotADBError)


class Rows(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """The part of apsw's connection that we use. A column's type is its query's business."""

    def execute(self, statements: str, bindings: Any = None, /) -> Rows: ...

    def executemany(self, statements: str, bindings: Iterable[Any], /) -> Rows: ...


def scalar(db: Connection, sql: str, values: Any = ()) -> Any:
    """Return the first value of the first row, or None if there is no row."""
    rows = db.execute(sql, values).fetchall()
    return rows[0][0] if rows else None


def pointed_at(root: Path, pointer: Pointer) -> Path | None:
    try:
        name = (root / "derived" / pointer).read_text("ascii", "replace").strip()
    except FileNotFoundError:
        return None
    return root / "derived" / name if name.isalnum() else None


def current(root: Path) -> Path:
    """Return the generation to read.

    Raises if it cannot be read: `admin.upgrade.with_index` builds a new one.
    """
    generation, fault = _current_and_fault(root)
    if generation is None or fault:
        raise DamagedError(f"The index of {root} {fault}. Run `threadkeep sync`; nothing is lost.")
    return generation


def current_fault(root: Path) -> str | None:
    """Say why the current generation cannot be read, if it cannot."""
    _, fault = _current_and_fault(root)
    return fault


def _current_and_fault(root: Path) -> tuple[Path | None, str | None]:
    while True:
        generation = pointed_at(root, "current")
        if generation is None and not (root / "source.db").exists():
            raise NotFoundError(f"There is no archive at {root} yet. Run `threadkeep setup` to start one.")
        fault = fault_of(generation) if generation else "is missing"
        # Otherwise it was replaced just now.
        if not fault or generation == pointed_at(root, "current"):
            return generation, fault


def fault_of(generation: Path) -> str | None:
    """Say why the generation cannot be read, if it cannot, in words that follow "The index"."""
    if (generation / "damaged").exists():
        return "is damaged"
    for tier, wanted in SCHEMA_VERSIONS.items():
        try:
            with _held(generation), closing(_open(generation, tier)) as db:
                found = scalar(db, "PRAGMA user_version")
                if tier == "index" and found == wanted and not _matches_source(generation, db):
                    return _OTHER_SOURCE
        except apsw.CantOpenError:
            if (generation / f"{tier}.db").exists():
                raise
            return "is missing"
        except _DAMAGE:
            return "is damaged"
        if found > wanted:  # A server that outlived an upgrade must not undo it.
            raise DamagedError("A newer Threadkeep built the index. Use that one, or `threadkeep rebuild` with this.")
        if found < wanted:
            return "is from an older version" if found else "is damaged"
    return None


def has_other_source(generation: Path) -> bool:
    try:
        return fault_of(generation) == _OTHER_SOURCE
    except DamagedError:
        return False


def _matches_source(generation: Path, index: Connection) -> bool:
    """Whether the index was built from this source.db.

    An older one would give out version ids a second time.
    """
    change = scalar(index, "SELECT value FROM meta WHERE name = 'source_change'")
    path = generation.parents[1] / "source.db"
    if not change or not path.exists():
        return True
    number, _, digest = change.partition(":")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as source:
            query = "SELECT 1 FROM changes WHERE id = :number AND digest = :digest"
            return bool(source.execute(query, {"number": int(number), "digest": bytes.fromhex(digest)}).fetchone())
    except sqlite3.DatabaseError:  # Whatever needs source.db will say that it is damaged.
        return True


def stop_counting_memory() -> None:
    """Turn off SQLite's memory statistics, which take a lock at each allocation: a tenth of a commit's time.

    It restarts the library, so it is for a process of our own that has opened no database yet.
    """
    apsw.shutdown()
    apsw.config(apsw.SQLITE_CONFIG_MEMSTATUS, False)
    apsw.initialize()


def _open(generation: Path, tier: Tier, flags: int = 0) -> apsw.Connection:
    # Readers open for writing too, because only such a connection can fold the WAL back when it
    # closes last.
    db = apsw.Connection(str(generation / f"{tier}.db"), flags=apsw.SQLITE_OPEN_READWRITE | flags)
    db.set_busy_timeout(_BUSY_MS)
    return db


def mark_corrupt(generation: Path) -> None:
    """Mark the generation as damaged, so that the next pass or reader replaces it."""
    with suppress(OSError):
        create_private(generation / "damaged")


@contextmanager
def connected(generation: Path, tier: Tier, flags: int = 0) -> Iterator[apsw.Connection]:
    try:
        with closing(_open(generation, tier, flags)) as db:
            yield db
    except _DAMAGE as error:
        mark_corrupt(generation)
        raise DamagedError("The index is damaged. Nothing is lost: the next command builds it anew.") from error


@contextmanager
def writing(generation: Path, tier: Tier = "index") -> Iterator[Connection]:
    """Open one transaction, for this thread alone.

    It is synced, so the search index is never ahead of the rows that it stands for.
    """
    with connected(generation, tier, apsw.SQLITE_OPEN_NOMUTEX) as db:
        db.execute("PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY").fetchall()
        db.execute("PRAGMA secure_delete = ON").fetchall()  # Or a row that is replaced would outlast a `forget`.
        db.execute(f"PRAGMA cache_size = -{_WRITER_CACHE_KIB[tier]}").fetchall()
        db.execute(f"PRAGMA journal_size_limit = {MOST_WAL_BYTES // 2}").fetchall()
        _begin_writing(db)
        yield db
        db.execute("COMMIT")
        # SQLite starts its WAL afresh only at a moment with no reader in it, and overlapping
        # readers leave none.
        if (generation / f"{tier}.db-wal").stat().st_size > MOST_WAL_BYTES:
            db.set_busy_timeout(_READER_GRACE_MS)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _begin_writing(db: apsw.Connection) -> None:
    """Wait for the write lock in short steps, so that Ctrl-C can end the wait."""
    from .. import stalls  # It loads threading, which a search does without.

    step_ms = int(stalls.POLL_SECONDS * 1000)
    db.set_busy_timeout(step_ms)
    for waited_ms in itertools.count(step_ms, step_ms):
        try:
            db.execute("BEGIN IMMEDIATE")
            break
        except apsw.BusyError:
            if waited_ms >= _BUSY_MS:
                raise
        stalls.raise_if_stopped()
    db.set_busy_timeout(_BUSY_MS)


def attempt(db: Connection, work: Callable[[], object]) -> str | None:
    """Run one session's work inside a transaction.

    A bug undoes that work alone, and is described in the result.
    """
    db.execute("SAVEPOINT attempt")
    try:
        work()
    except (ThreadkeepError, OSError, MemoryError, sqlite3.OperationalError):
        raise
    except Exception as error:
        if isinstance(error, apsw.Error) and not isinstance(error, apsw.ConstraintError | apsw.SQLError):
            raise
        db.execute("ROLLBACK TO attempt; RELEASE attempt")
        return describe_bug(error)
    db.execute("RELEASE attempt")
    return None


@contextmanager
def logs_kept(generation: Path) -> Iterator[None]:
    """Hold idle connections, so that batches reuse one WAL file: the last connection to close
    deletes it.
    """
    with connected(generation, "index") as index, connected(generation, "search") as search:
        for db in (index, search):
            scalar(db, "PRAGMA schema_version")
        yield


@contextmanager
def reading(generation: Path, *, search: bool = False) -> Iterator[Connection]:
    """Open a snapshot of index.db, with search.db attached on request."""
    with pinned(generation) as kept, snapshot(kept, search=search) as db:
        yield db


@contextmanager
def snapshot(generation: Path, *, search: bool = False) -> Iterator[Connection]:
    """As `reading`, of a generation that is pinned already. It never moves on to a successor."""
    with connected(generation, "index") as db:
        if scalar(db, "PRAGMA user_version") != SCHEMA_VERSIONS["index"]:
            raise DamagedError("The index was built by another version of Threadkeep. Run `threadkeep sync`.")
        if search:
            db.execute("ATTACH :path AS search", {"path": str(generation / "search.db")})
        db.execute("PRAGMA query_only = ON; PRAGMA cache_size = -16384; BEGIN")
        if search:  # Its snapshot comes first, so that every hit has its row.
            scalar(db, "PRAGMA search.schema_version")
        yield db


@contextmanager
def pinned(generation: Path) -> Iterator[Path]:
    """Keep a generation's files in place for a reader.

    If it was replaced just now, this gives its successor.
    """
    root = generation.parents[1]
    while True:
        with _held(generation):
            successor = pointed_at(root, "current")
            replaced = not (generation / "index.db").exists() or (generation / "retired").exists()
            if not replaced or successor in (None, generation):
                yield generation
                break
        generation = successor or generation


def has_readers(generation: Path) -> bool:
    """Whether it is pinned just now. Windows cannot tell."""
    with _folder_lock(generation, alone=True) as free:
        return not free


@contextmanager
def _held(generation: Path) -> Iterator[None]:
    """Keep the generation from being removed, as SQLite fails on files that go while it opens them."""
    with _folder_lock(generation, alone=False):
        yield
    if (generation / "retired").exists():  # The last reader out removes it.
        _remove(generation)


@contextmanager
def _folder_lock(folder: Path, *, alone: bool) -> Iterator[bool]:
    """Lock the folder. Yields False if `alone` was asked for and a reader is in."""
    descriptor = None
    free = True
    if sys.platform != "win32":  # Windows needs no lock: it keeps open files in place.
        import fcntl

        try:
            descriptor = os.open(folder, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except OSError as error:
            free = not isinstance(error, BlockingIOError)
    try:
        yield free
    finally:
        if descriptor is not None:
            os.close(descriptor)


def schema_digest() -> str:
    import zlib

    code = re.sub(r"--.*|\s", "", ddl("index") + ddl("insights") + ddl("search"))
    return f"{zlib.crc32(code.encode()):08x}"


def recipe_of(generation: Path | None) -> dict[str, Any]:
    """Return what the generation was built by and from, or nothing if it cannot be used."""
    try:
        if generation is None or fault_of(generation):
            return {}
        with reading(generation, search=True) as db:
            return dict(json.loads(scalar(db, "SELECT value FROM meta WHERE name = 'recipe'")))
    except DamagedError:
        return {}


def set_recipe(index: Connection, recipe: dict[str, Any]) -> None:
    index.execute("INSERT OR REPLACE INTO meta VALUES ('recipe', :recipe)", {"recipe": json.dumps(recipe)})


def begin_generation(root: Path, recipe: dict[str, Any]) -> Path:
    """Make empty tiers beside the current ones.

    `next` points at them, so an interrupted build goes on.
    """
    generation = root / "derived" / os.urandom(6).hex()
    make_folder(generation)
    for tier, version in SCHEMA_VERSIONS.items():
        create_private(generation / f"{tier}.db")
        with closing(_open(generation, tier)) as db:
            db.execute("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL").fetchall()
            db.execute(f"BEGIN; {ddl(tier)} PRAGMA user_version = {version}")
            if tier == "index":
                db.execute(ddl("insights"))
                set_recipe(db, recipe)
            db.execute("COMMIT")
    point(root, "next", generation)
    remove_unused(root)
    return generation


def point(root: Path, pointer: Pointer, generation: Path | None) -> None:
    if generation:
        write_durably(root / "derived" / pointer, [generation.name.encode()])
    else:
        (root / "derived" / pointer).unlink(missing_ok=True)


def switch_to(root: Path, generation: Path) -> None:
    """Make it the current one, if it is not yet, and clear away every other."""
    if generation != pointed_at(root, "current"):
        point(root, "current", generation)
    point(root, "next", None)
    remove_unused(root)


def remove_unused(root: Path) -> None:
    """Delete the generations that no pointer names. Call it with the pipeline lock."""
    used = {pointed_at(root, pointer) for pointer in get_args(Pointer)}
    for path in (root / "derived").iterdir():
        if path.suffix == ".tmp":
            path.unlink()
        elif path.is_dir() and path not in used:
            with suppress(OSError):
                create_private(path / "retired")
            _remove(path)


def _remove(generation: Path) -> None:
    import shutil  # Every command loads this module, and few come here.

    with _folder_lock(generation, alone=True) as free:
        if free:
            # What Windows keeps for a reader, a later pass gets.
            shutil.rmtree(generation, ignore_errors=True)
