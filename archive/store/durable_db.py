"""source.db and user.db.

They use the standard library's SQLite, which is what sqlite-utils works on.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..errors import DamagedError, NotFoundError, ThreadkeepError
from .files import create_private, make_folder, sync_folder
from .statements import SCHEMAS

if TYPE_CHECKING:
    from sqlite_utils import Database

Tier = Literal["source", "user"]
TIERS: tuple[Tier, ...] = ("source", "user")


def migrations(tier: Tier) -> list[Path]:
    """List the tier's migration scripts.

    A tier's version is the number of those that it has had.
    """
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
        raise NotFoundError(f"There is no archive at {root} yet. Run `threadkeep setup` to start one.")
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
    (number,) = db.execute("PRAGMA user_version").fetchone()
    return int(number)


def _known_version(db: sqlite3.Connection, path: Path, tier: Tier) -> int:
    found = version(db)
    known = len(migrations(tier))
    if found > known:
        raise ThreadkeepError(
            f"{path} was written by a newer Threadkeep: it has version {found}, and this one reads up to {known}. "
            "Upgrade Threadkeep to open it. Nothing was changed."
        )
    return found


def versions(root: Path) -> dict[Tier, int]:
    """Return each tier's version, which is 0 if it is not made yet.

    Raises if either is newer than this Threadkeep.
    """
    found: dict[Tier, int] = dict.fromkeys(TIERS, 0)
    for tier in TIERS:
        path = root / f"{tier}.db"
        if path.exists():
            with _naming_damage(path), closing(sqlite3.connect(path, timeout=60)) as db:
                found[tier] = _known_version(db, path, tier)
    return found


def is_outdated(root: Path) -> bool:
    return any(0 < number < len(migrations(tier)) for tier, number in versions(root).items())


def _finish_creating(root: Path, path: Path) -> None:
    """Complete an archive that another process is creating just now, or was creating when it was
    killed.
    """
    create(root)
    if is_outdated(root):
        raise ThreadkeepError(f"{path} is from an older Threadkeep. Run the command again, and it is upgraded.")


def _refuse_if_lost(root: Path, tier: Tier) -> None:
    # With an empty source.db every blob would look like garbage, and with an empty user.db nothing
    # is forgotten.
    if not (root / "blobs").is_dir():
        return
    message = (
        f"{root} has blobs, but its {tier}.db is missing or empty. "
        "Put the file back, or bring back a backup with `threadkeep restore`."
    )
    if tier == "user":
        message += " `threadkeep doctor --repair` looks in your backups, and with --give-up starts an empty one."
    raise DamagedError(message)


def create(root: Path) -> None:
    """Make the archive folder and its durable tiers, if they are not there."""
    if not all(versions(root).values()):
        upgrade(root, None)


def upgrade(root: Path, back_up: Callable[[Path, dict[Tier, int]], None] | None) -> None:
    """Bring the durable tiers to the current version.

    Tiers that hold anything are migrated only after `back_up`.
    """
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
    """Apply the tier's pending migrations.

    Each commits with its number, so an interrupted upgrade goes on.
    """
    from sqlite_utils import Database, Migrations

    steps = Migrations(tier)
    for number, script in enumerate(migrations(tier), 1):
        steps(name=script.stem)(partial(_run_script, script, number))  # type: ignore[type-var]
    with closing(open_database(root / f"{tier}.db")) as db:
        database = Database(db)
        database.enable_wal()
        before = version(db)
        if before:
            steps.apply(database)
        else:
            # A new tier is made in one transaction, so that no other process takes it for an older
            # one.
            with transaction(db):
                steps.apply(database)
    sync_folder(root)


def _run_script(script: Path, number: int, database: "Database") -> None:
    # An archive from before `_sqlite_migrations` has only its number to show for the steps that it
    # has had.
    if version(database.conn) < number:
        database.executescript(script.read_text("utf-8"))
        database.execute(f"PRAGMA user_version = {number}")
