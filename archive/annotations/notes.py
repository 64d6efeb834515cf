"""Notes on a session, or on one of its messages."""

import os
import sqlite3
from pathlib import Path
from typing import Any

from ...schemas.annotations import Note
from .. import times
from ..ids import digest63, public, public_or_none
from ..store.lookup import find_by_id
from ..store.statements import statements
from .checks import clean_line, clean_text
from .marks import as_datetime, editing, read

SQL = statements(__file__)


def _note(row: Any) -> Note:
    note, session, message, text, written_by, created_at, updated_at = row
    return Note(
        note_id=public(note),
        session_id=public(session),
        message_id=public_or_none(message),
        text=text,
        written_by=written_by,
        created_at=as_datetime(created_at),
        updated_at=as_datetime(updated_at),
    )


def _find(db: sqlite3.Connection, name: str) -> int:
    return find_by_id(db, SQL["with_id"], name, "note")


def add(root: Path, session: int, message: int | None, text: str, written_by: str) -> Note:
    now = times.now()
    row = (digest63(os.urandom(16)), session, message, clean_text(text, "note"), clean_line(written_by, "writer"))
    with editing(root, [session]) as db:
        db.execute(SQL["add"], (*row, now, now))
    return _note((*row, now, now))


def edit(root: Path, name: str, text: str) -> Note:
    with editing(root) as db:
        note = _find(db, name)
        db.execute(SQL["edit"], (clean_text(text, "note"), times.now(), note))
        return _note(db.execute(SQL["one"], (note,)).fetchone())


def remove(root: Path, name: str) -> Note:
    with editing(root) as db:
        row = db.execute(SQL["one"], (_find(db, name),)).fetchone()
        db.execute(SQL["remove"], row[:1])
        return _note(row)


def notes_of(root: Path, session: int | None) -> list[Note]:
    rows = read(root, SQL["all"]) if session is None else read(root, SQL["of_session"], (session,))
    return [_note(row) for row in rows]
