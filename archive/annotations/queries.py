"""Saved queries, addressed by their content, and collections: results that stay as they were pinned."""

import json
import sqlite3
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

from ...schemas.annotations import Collection, CollectionInfo, Member, QueryKind, SavedQuery
from .. import times
from ..errors import NotFoundError, UsageError
from ..ids import digest63, public, public_or_none
from ..store import durable_db
from ..store.generations import Connection
from ..store.lookup import find_by_id
from ..store.statements import statements
from . import marks
from .checks import clean_name
from .marks import as_datetime, editing, read

SQL = statements(__file__)
MOST_MEMBERS = 100_000
_SHORTEST_ID = 6  # Or a mistyped name such as "add" could run another query.
Place = tuple[int, int | None]  # A session, and perhaps one of its messages.


def _query(row: Any) -> SavedQuery:
    name, query, kind, text, filters = row
    return SavedQuery(name=name, query_id=public(query), kind=kind, text=text, filters=json.loads(filters))


def save(root: Path, name: str, kind: QueryKind, text: str, filters: dict[str, Any]) -> SavedQuery:
    """A name that is in use moves to the new query. The old one still answers to its id."""
    name = clean_name(name, "query's name")
    plain = {key: value.isoformat() if isinstance(value, date) else value for key, value in filters.items()}
    definition = (kind, text, json.dumps(plain, sort_keys=True, ensure_ascii=False))
    query = digest63("\0".join(definition).encode())
    with editing(root) as db:
        db.execute(SQL["save"], (query, *definition))
        db.execute(SQL["name"], (name, query, times.now()))
    return _query((name, query, *definition))


def find(root: Path, name: str) -> SavedQuery:
    """`name` is a query's name, or its id or the start of that."""
    name = clean_name(name, "query's name")
    with durable_db.connect(root, "user") as db:
        row = db.execute(SQL["named"], (name,)).fetchone()
        try:
            if not row and len(name) >= _SHORTEST_ID:
                row = db.execute(SQL["one"], (find_by_id(db, SQL["with_id"], name, "query"),)).fetchone()
        except NotFoundError:
            pass
    if not row:
        raise NotFoundError(f"There is no saved query named {name!r}.")
    return _query(row)


def saved(root: Path) -> list[SavedQuery]:
    return [_query(row) for row in read(root, SQL["saved"])]


def remove(root: Path, name: str) -> SavedQuery:
    """Its definition is kept while another name or a collection needs it."""
    query = find(root, name)
    with editing(root) as db:
        db.execute(SQL["unname"], (query.name,))
        db.execute(SQL["drop_if_unused"], {"id": int(query.query_id, 16)})
    return query


def places_in(index: Connection, rows: list[dict[str, Any]]) -> list[Place]:
    """The sessions and messages that a query's rows name."""
    if rows and "session_id" not in rows[0]:
        raise UsageError("To be pinned, a query must give a session_id column. It may give message_id too.")
    known = {public(session) for (session,) in index.execute(SQL["sessions"])}
    places = []
    for row in rows:
        session, message = row["session_id"], row.get("message_id")
        if session is None:
            continue
        if str(session) not in known:
            raise UsageError(f"{str(session)[:80]!r} is not the id of a session.")
        places.append(
            (int(session, 16), find_by_id(index, SQL["message"], str(message), "message") if message else None)
        )
    return places


def pin(root: Path, name: str, query: SavedQuery, places: list[Place], replace: bool) -> None:
    name = clean_name(name, "collection's name")
    with editing(root, {session for session, _ in places}) as db:
        if db.execute(SQL["collection"], (name,)).fetchone() and not replace:
            raise UsageError(f"There is already a collection named {name!r}. Choose another name, or replace it.")
        db.execute(SQL["empty"], (name,))
        db.execute(SQL["begin_collection"], (name, int(query.query_id, 16), times.now()))
        _append(db, name, places)


def add(root: Path, name: str, sessions: list[int]) -> None:
    name = clean_name(name, "collection's name")
    with editing(root, sessions) as db:
        if not db.execute(SQL["collection"], (name,)).fetchone():
            db.execute(SQL["begin_collection"], (name, None, times.now()))
        _append(db, name, [(session, None) for session in sessions])


def _append(db: sqlite3.Connection, name: str, places: Iterable[Place]) -> None:
    held = {(session, message): position for session, message, position in db.execute(SQL["members"], (name,))}
    fresh = [place for place in dict.fromkeys(places) if place not in held]
    first = max(held.values(), default=0) + 1
    db.executemany(SQL["add_member"], [(name, position, *place) for position, place in enumerate(fresh, first)])


def take_out(root: Path, name: str, sessions: list[int]) -> None:
    name = _named(root, name).name
    with editing(root) as db:
        db.executemany(SQL["remove_member"], [(name, session) for session in sessions])


def drop(root: Path, name: str) -> CollectionInfo:
    found = _named(root, name)
    with editing(root) as db:
        db.execute(SQL["empty"], (found.name,))
        db.execute(SQL["drop_collection"], (found.name,))
    return found


def collections(root: Path) -> list[CollectionInfo]:
    return [
        CollectionInfo(name=name, query_id=public_or_none(query), pinned_at=as_datetime(at), size=size)
        for name, query, at, size in read(root, SQL["collections"])
    ]


def _named(root: Path, name: str) -> CollectionInfo:
    name = clean_name(name, "collection's name")
    if not (found := [info for info in collections(root) if info.name == name]):
        raise NotFoundError(f"There is no collection named {name!r}.")
    return found[0]


def collection(root: Path, index: Connection, name: str) -> Collection:
    info = _named(root, name)
    titles = dict(index.execute(SQL["titles"]).fetchall()) | marks.titles(root)
    members = [
        Member(session_id=public(session), message_id=public_or_none(message), title=titles.get(session))
        for session, message, _ in read(root, SQL["members"], (info.name,))
    ]
    return Collection(**dict(info), members=members)
