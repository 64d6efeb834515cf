"""Tags, stars, titles and summaries, and what search and the session list read from user.db. It imports little."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .. import times
from ..errors import NotFoundError
from ..ids import public
from ..store import durable_db
from ..store.generations import Connection
from ..store.statements import statements
from .checks import clean_name, clean_tag

SQL = statements(__file__)


class NoteRow(NamedTuple):
    session: int
    message: int | None
    at: int
    text: str


def as_datetime(micros: int) -> datetime:
    return times.EPOCH + micros * times.MICROSECOND


def read(root: Path, sql: str, values: Any = ()) -> list[Any]:
    with durable_db.connect(root, "user") as db:
        return db.execute(sql, values).fetchall()


@contextmanager
def editing(root: Path, sessions: Iterable[int] = ()) -> Iterator[sqlite3.Connection]:
    """Open a transaction on user.db, unless one of these sessions was forgotten.

    The index still lists a session while `forget` runs, and nothing may be added to it then.
    """
    with durable_db.connect(root, "user") as db, durable_db.transaction(db):
        for session in sessions:
            if db.execute(SQL["is_forgotten"], {"session": session}).fetchone():
                raise NotFoundError(f"Session {public(session)} was forgotten.")
        yield db


def set_tags(db: sqlite3.Connection, session: int, tags: Iterable[str], source: str) -> None:
    rows = [{"session": session, "tag": clean_tag(tag), "source": source, "now": times.now()} for tag in tags]
    db.executemany(SQL["set_tag"], rows)


def remove_tags(db: sqlite3.Connection, session: int, tags: Iterable[str]) -> None:
    db.executemany(SQL["remove_tag"], [{"session": session, "tag": clean_tag(tag)} for tag in tags])


def set_mark(db: sqlite3.Connection, session: int, mark: Literal["star", "title", "summary"], value: object) -> None:
    """Set a mark. An empty value takes it away."""
    statement = SQL[f"set_{mark}"] if value else SQL[f"unset_{mark}"]
    db.execute(statement, {"session": session, "value": value, "now": times.now()})


def clear_corrections(db: sqlite3.Connection, session: int) -> None:
    db.execute(SQL["remove_verdicts"], {"session": session})
    set_mark(db, session, "summary", None)


def suggested_tags(index: Connection, session: int) -> list[str]:
    return [tag for (tag,) in index.execute(SQL["suggested"], {"session": session})]


def marks_of(root: Path, session: int, suggested: Iterable[str]) -> dict[str, Any]:
    """Return the fields of Annotations, but for its notes."""
    sources = dict(read(root, SQL["tags_of"], {"session": session}))
    ((starred, title, summary),) = read(root, SQL["marks_of"], {"session": session})
    return {
        "session_id": public(session),
        "starred": starred,
        "title": title,
        "summary": summary,
        "tags": [tag for tag, source in sources.items() if source != "rejected"],
        "accepted_tags": [tag for tag, source in sources.items() if source == "accepted"],
        "rejected_tags": [tag for tag, source in sources.items() if source == "rejected"],
        "suggested_tags": [tag for tag in suggested if tag not in sources],
    }


def tag_counts(root: Path) -> list[tuple[str, int]]:
    return read(root, SQL["tag_counts"])


def titles(root: Path) -> dict[int, str]:
    return dict(read(root, SQL["titles"]))


def notes(root: Path) -> dict[int, NoteRow]:
    with durable_db.connect(root, "user") as db:
        return _notes(db)


def listed(root: Path) -> tuple[dict[int, str], dict[int, list[str]], set[int]]:
    """Return the titles, tags and stars of all sessions."""
    with durable_db.connect(root, "user") as db:
        starred = {session for (session,) in db.execute(SQL["with_starred"])}
        return dict(db.execute(SQL["titles"])), _tags(db), starred


def written(root: Path) -> tuple[dict[int, NoteRow], dict[int, str], dict[int, list[str]]]:
    """Return the notes, titles and tags of all sessions."""
    with durable_db.connect(root, "user") as db:
        return _notes(db), dict(db.execute(SQL["titles"])), _tags(db)


def _notes(db: sqlite3.Connection) -> dict[int, NoteRow]:
    return {note: NoteRow(*rest) for note, *rest in db.execute(SQL["notes"])}


def _tags(db: sqlite3.Connection) -> dict[int, list[str]]:
    tags: dict[int, list[str]] = {}
    for session, tag in db.execute(SQL["tags"]):
        tags.setdefault(session, []).append(tag)
    return tags


def sessions_with(root: Path, filter_name: str, value: Any) -> set[int]:
    """Return the sessions that a filter on user.db lets through."""
    name = clean_name(value, filter_name) if filter_name in ("tag", "collection") else None
    if filter_name == "collection" and not read(root, SQL["is_collection"], {"name": name}):
        raise NotFoundError(f"There is no collection named {name!r}.")
    return {session for (session,) in read(root, SQL[f"with_{filter_name}"], {"name": name})}
