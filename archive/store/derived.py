"""Generations of index.db and search.db. They use apsw, whose SQLite is the same on every platform."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, Protocol

import apsw

from threadkeep.archive.errors import DamagedError, NotFoundError
from threadkeep.archive.store.files import create_private, make_folder, write_durably
from threadkeep.archive.store.statements import ddl

Tier = Literal["index", "search"]
Pointer = Literal["current", "next"]
SCHEMA_VERSIONS: dict[Tier, int] = {"index": 1, "search": 1}


class Rows(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """The part of apsw's connection that we use. A column's type is its query's business."""

    def execute(self, statements: str, bindings: Any = None, /) -> Rows: ...

    def executemany(self, statements: str, bindings: Iterable[Any], /) -> Rows: ...


def scalar(db: Connection, sql: str, values: Any = ()) -> Any:
    rows = db.execute(sql, values).fetchall()
    return rows[0][0] if rows else None


def pointed_at(root: Path, pointer: Pointer) -> Path | None:
    try:
        return root / "derived" / (root / "derived" / pointer).read_text("ascii").strip()
    except FileNotFoundError:
        return None


def current(root: Path) -> Path:
    generation = pointed_at(root, "current")
    if generation is None and not (root / "source.db").exists():
        raise NotFoundError(f"There is no archive at {root} yet. Run `threadkeep ingest` to start one.")
    if generation is None or not all((generation / f"{tier}.db").exists() for tier in SCHEMA_VERSIONS):
        raise DamagedError(f"The index of {root} is missing. Run `threadkeep rebuild`; nothing is lost.")
    return generation


def _open(generation: Path, tier: Tier) -> apsw.Connection:
    # Readers open for writing too, because only such a connection can fold the WAL back when it closes last.
    db = apsw.Connection(str(generation / f"{tier}.db"), flags=apsw.SQLITE_OPEN_READWRITE)
    db.set_busy_timeout(60_000)
    return db


@contextmanager
def writing(generation: Path, tier: Tier = "index") -> Iterator[Connection]:
    """One transaction. It is synced, so the search index can never be ahead of the rows that it stands for."""
    with closing(_open(generation, tier)) as db:
        db.execute("PRAGMA synchronous = FULL; PRAGMA cache_size = -49152; PRAGMA temp_store = MEMORY").fetchall()
        db.execute("PRAGMA journal_size_limit = 67108864").fetchall()
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.execute("COMMIT")


@contextmanager
def reading(generation: Path, *, search: bool = False) -> Iterator[Connection]:
    """A snapshot of index.db, with search.db attached on request."""
    with closing(_open(generation, "index")) as db:
        if scalar(db, "PRAGMA user_version") != SCHEMA_VERSIONS["index"]:
            raise DamagedError("The index was built by another version of Threadkeep. Run `threadkeep sync`.")
        if search:
            db.execute("ATTACH ? AS search", (str(generation / "search.db"),))
        db.execute("PRAGMA query_only = ON; PRAGMA cache_size = -16384; BEGIN")
        yield db


def is_built_by(generation: Path | None, recipe: str) -> bool:
    """Whether both tiers are there, made by the schemas and parsers that `recipe` names."""
    if generation is None:
        return False
    try:
        with reading(generation, search=True) as db:
            same_search = scalar(db, "PRAGMA search.user_version") == SCHEMA_VERSIONS["search"]
            return bool(same_search and scalar(db, "SELECT value FROM meta WHERE name = 'recipe'") == recipe)
    except (DamagedError, apsw.CantOpenError, apsw.NotADBError, apsw.CorruptError):
        return False


def begin_generation(root: Path, recipe: str) -> Path:
    """Make empty tiers beside the current ones. `next` points at them, so an interrupted build goes on."""
    generation = root / "derived" / os.urandom(6).hex()
    make_folder(generation)
    for tier, version in SCHEMA_VERSIONS.items():
        create_private(generation / f"{tier}.db")
        with closing(_open(generation, tier)) as db:
            db.execute("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL").fetchall()
            db.execute(f"BEGIN; {ddl(tier)} PRAGMA user_version = {version}")
            if tier == "index":
                db.execute(ddl("insights"))
                db.execute("INSERT INTO meta VALUES ('recipe', ?)", (recipe,))
            db.execute("COMMIT")
    write_durably(root / "derived" / "next", [generation.name.encode()])
    return generation


def switch_to(root: Path, generation: Path) -> None:
    write_durably(root / "derived" / "current", [generation.name.encode()])
    (root / "derived" / "next").unlink(missing_ok=True)
    remove_unused(root)


def remove_unused(root: Path) -> None:
    used = {pointed_at(root, "current"), pointed_at(root, "next")}
    for folder in (root / "derived").iterdir():
        if folder.is_dir() and folder not in used:
            shutil.rmtree(folder, ignore_errors=True)  # Windows keeps what a reader has open; a later pass gets it.
