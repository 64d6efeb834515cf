"""source.db and user.db. They use the standard library's SQLite, which is what sqlite-utils works on."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from ..errors import DamagedError, NotFoundError, ThreadkeepError
from .files import create_private, make_folder, sync_folder
from .statements import SCHEMAS

Tier = Literal["source", "user"]
TIERS: tuple[Tier, ...] = ("source", "user")


def migrations(tier: Tier) -> list[Path]:
    return sorted((SCHEMAS / "migrations" / tier).glob("*.sql"))


def open_database(path: Path) -> sqlite3.Connection:
    create_private(path)
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216")
    return db


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if not getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        advice = "Move the archive aside, and bring back a backup with `threadkeep restore`."
        raise DamagedError(f"{path} is damaged ({error}). {advice}") from error


@contextmanager
def connect(root: Path, tier: Tier) -> Iterator[sqlite3.Connection]:
    path = root / f"{tier}.db"
    if not path.exists():
        _refuse_if_lost(root, tier)
        raise NotFoundError(f"There is no archive at {root} yet. Run `threadkeep ingest` to start one.")
    with _naming_damage(path), closing(open_database(path)) as db:
        if _known_version(db, path, tier) < len(migrations(tier)):
            _finish_creating(root, path)
        yield db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield db


def version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _known_version(db: sqlite3.Connection, path: Path, tier: Tier) -> int:
    if (found := version(db)) > (known := len(migrations(tier))):
        raise ThreadkeepError(
            f"{path} was written by a newer Threadkeep: it has version {found}, and this one reads up to {known}. "
            "Upgrade Threadkeep to open it. Nothing was changed."
        )
    return found


def versions(root: Path) -> dict[Tier, int]:
    """0 for a tier that is not made yet. Raises if either is newer than this Threadkeep."""
    found: dict[Tier, int] = dict.fromkeys(TIERS, 0)
    for tier in TIERS:
        if (path := root / f"{tier}.db").exists():
            with _naming_damage(path), closing(sqlite3.connect(path, timeout=60)) as db:
                found[tier] = _known_version(db, path, tier)
    return found


def is_outdated(root: Path) -> bool:
    return any(0 < number < len(migrations(tier)) for tier, number in versions(root).items())


def _finish_creating(root: Path, path: Path) -> None:
    """Another process is creating the archive just now, or was killed while it did."""
    create(root)
    if is_outdated(root):
        raise ThreadkeepError(f"{path} is from an older Threadkeep. Run the command again, and it is upgraded.")


def _refuse_if_lost(root: Path, tier: Tier) -> None:
    # With an empty source.db every blob would look like garbage, and with an empty user.db nothing is forgotten.
    if (root / "blobs").is_dir():
        raise DamagedError(
            f"{root} has blobs, but its {tier}.db is missing or empty. "
            "Put the file back, or bring back a backup with `threadkeep restore`."
            + " `threadkeep doctor --repair` looks in your backups, and with --give-up starts an empty one."
            * (tier == "user")
        )


def create(root: Path) -> None:
    """Make the archive folder and its durable tiers, if they are not there."""
    if not all(versions(root).values()):
        upgrade(root, None)


def upgrade(root: Path, back_up: Callable[[Path, dict[Tier, int]], None] | None) -> None:
    """Bring the durable tiers to the current version. Tiers that hold anything are migrated only after `back_up`."""
    from filelock import FileLock

    make_folder(root)
    # Not the pipeline's lock: the caller may hold that, and an edit to user.db never waits for it.
    with FileLock(root / "upgrade.lock", mode=0o600):
        found = versions(root)
        for tier in TIERS:
            if not found[tier]:
                _refuse_if_lost(root, tier)
        if all(found.values()):
            if back_up is None or not is_outdated(root):
                return
            back_up(root, found)
        root.chmod(0o700)
        for tier in reversed(TIERS):  # Once source.db is there, the archive is.
            migrate(root, tier)


def migrate(root: Path, tier: Tier) -> None:
    """Each step commits with its number, so an interrupted upgrade goes on from the last whole step."""
    from sqlite_utils import Database

    with closing(open_database(root / f"{tier}.db")) as db:
        database = Database(db)
        database.enable_wal()
        steps = [
            f"{script.read_text('utf-8')}\nPRAGMA user_version = {number};"
            for number, script in enumerate(migrations(tier), 1)
            if number > version(db)
        ]
        # A new tier is made in one transaction, so that nobody takes it for an older one.
        for step in steps if version(db) else ["\n".join(steps)]:
            database.executescript(f"BEGIN IMMEDIATE; {step} COMMIT")
    sync_folder(root)
