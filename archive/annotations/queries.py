"""Saved queries, addressed by their content, and collections: results that stay as they were pinned."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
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
    """Save a query. A name that is in use moves to it, and the old query still answers to its id."""
    name = clean_name(name, "query's name")
    plain = {key: value.isoformat() if isinstance(value, date) else value for key, value in filters.items()}
    filters_json = json.dumps(plain, sort_keys=True, ensure_ascii=False)
    query = digest63("\0".join([kind, text, filters_json]).encode())
    with editing(root) as db:
        db.execute(SQL["save"], {"query": query, "kind": kind, "text": text, "filters": filters_json})
        db.execute(SQL["name"], {"name": name, "query": query, "now": times.now()})
    return _query((name, query, kind, text, filters_json))


def find(root: Path, name: str) -> SavedQuery:
    """Find a query by its name, its id or the start of its id."""
    name = clean_name(name, "query's name")
    with durable_db.connect(root, "user") as db:
        row = db.execute(SQL["named"], {"name": name}).fetchone()
        if not row and len(name) >= _SHORTEST_ID:
            with suppress(NotFoundError):
                query = find_by_id(db, SQL["with_id"], name, "query")
                row = db.execute(SQL["one"], {"query": query}).fetchone()
    if not row:
        raise NotFoundError(f"There is no saved query named {name!r}.")
    return _query(row)


def saved(root: Path) -> list[SavedQuery]:
    return [_query(row) for row in read(root, SQL["saved"])]


def remove(root: Path, name: str) -> SavedQuery:
    """Remove a query's name. Its definition is kept while another name or a collection needs it."""
    query = find(root, name)
    with editing(root) as db:
        db.execute(SQL["unname"], {"name": query.name})
        db.execute(SQL["drop_if_unused"], {"id": int(query.query_id, 16)})
    return query


def places_in(index: Connection, rows: list[dict[str, Any]]) -> list[Place]:
    """Return the sessions and messages that a query's rows name."""
    if rows and "session_id" not in rows[0]:
        raise UsageError("To be pinned, a query must give a session_id column. It may give message_id too.")
    known = {public(session) for (session,) in index.execute(SQL["sessions"])}
    places = []
    for row in rows:
        session = row["session_id"]
        if session is None:
            continue
        if str(session) not in known:
            raise UsageError(f"{str(session)[:80]!r} is not the id of a session.")
        message = None
        if row.get("message_id"):
            message = find_by_id(index, SQL["message"], str(row["message_id"]), "message")
        places.append((int(session, 16), message))
    return places


def pin(root: Path, name: str, query: SavedQuery, places: list[Place], replace: bool) -> None:
    name = clean_name(name, "collection's name")
    with editing(root, {session for session, _ in places}) as db:
        if db.execute(SQL["collection"], {"name": name}).fetchone() and not replace:
            raise UsageError(f"There is already a collection named {name!r}. Choose another name, or replace it.")
        db.execute(SQL["empty"], {"name": name})
        db.execute(SQL["begin_collection"], {"name": name, "query": int(query.query_id, 16), "now": times.now()})
        _append(db, name, places)


def add(root: Path, name: str, sessions: list[int]) -> None:
    name = clean_name(name, "collection's name")
    with editing(root, sessions) as db:
        if not db.execute(SQL["collection"], {"name": name}).fetchone():
            # A merge can leave members that another machine added to a collection which was then removed.
            db.execute(SQL["empty"], {"name": name})
            db.execute(SQL["begin_collection"], {"name": name, "query": None, "now": times.now()})
        _append(db, name, [(session, None) for session in sessions])


def _append(db: sqlite3.Connection, name: str, places: Iterable[Place]) -> None:
    """Add the places that the collection lacks, at its end."""
    members = db.execute(SQL["members"], {"name": name})
    positions = {(session, message): position for session, message, position in members}
    new_places = [place for place in dict.fromkeys(places) if place not in positions]
    first = max(positions.values(), default=0) + 1
    rows = [
        {"name": name, "position": position, "session": session, "message": message}
        for position, (session, message) in enumerate(new_places, first)
    ]
    db.executemany(SQL["add_member"], rows)


def take_out(root: Path, name: str, sessions: list[int]) -> None:
    name = _named(root, name).name
    with editing(root) as db:
        db.executemany(SQL["remove_member"], [{"name": name, "session": session} for session in sessions])


def drop(root: Path, name: str) -> CollectionInfo:
    found = _named(root, name)
    with editing(root) as db:
        db.execute(SQL["empty"], {"name": found.name})
        db.execute(SQL["drop_collection"], {"name": found.name})
    return found


def collections(root: Path) -> list[CollectionInfo]:
    return [
        CollectionInfo(name=name, query_id=public_or_none(query), pinned_at=as_datetime(at), size=size)
        for name, query, at, size in read(root, SQL["collections"])
    ]


def _named(root: Path, name: str) -> CollectionInfo:
    name = clean_name(name, "collection's name")
    for info in collections(root):
        if info.name == name:
            return info
    raise NotFoundError(f"There is no collection named {name!r}.")


def collection(root: Path, index: Connection, name: str) -> Collection:
    info = _named(root, name)
    titles = dict(index.execute(SQL["titles"]).fetchall()) | marks.titles(root)
    members = [
        Member(session_id=public(session), message_id=public_or_none(message), title=titles.get(session))
        for session, message, _ in read(root, SQL["members"], {"name": info.name})
    ]
    return Collection(**dict(info), members=members)
