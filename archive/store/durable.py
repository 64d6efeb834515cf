"""source.db and user.db. They use the standard library's SQLite, which is what sqlite-utils works on."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from threadkeep.archive.errors import NotFoundError, ThreadkeepError
from threadkeep.archive.store.files import create_private, make_folder, sync_folder
from threadkeep.archive.store.statements import SCHEMAS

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
def connect(root: Path, tier: Tier) -> Iterator[sqlite3.Connection]:
    path = root / f"{tier}.db"
    if not path.exists():
        raise NotFoundError(f"There is no archive at {root} yet. Run `threadkeep ingest` to start one.")
    with closing(open_database(path)) as db:
        if version(db) > len(migrations(tier)):
            raise ThreadkeepError(f"{path} was written by a newer Threadkeep. Upgrade Threadkeep to open it.")
        yield db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield db


def version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def prepare(root: Path) -> None:
    """Create the archive folder and bring its durable tiers to the current version."""
    make_folder(root)
    for tier in TIERS:
        create_private(root / f"{tier}.db")
        with connect(root, tier) as db:
            if version(db) < len(migrations(tier)):
                root.chmod(0o700)
                _migrate(db, tier)
                sync_folder(root)


def _migrate(db: sqlite3.Connection, tier: Tier) -> None:
    from sqlite_utils import Database

    database = Database(db)
    database.enable_wal()
    for number, script in enumerate(migrations(tier), 1):
        if number > version(db):
            database.executescript(
                f"BEGIN IMMEDIATE; {script.read_text('utf-8')} PRAGMA user_version = {number}; COMMIT"
            )
