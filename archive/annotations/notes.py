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


def _load(db: sqlite3.Connection, note: int) -> Note:
    return _note(db.execute(SQL["one"], {"note": note}).fetchone())


def add(root: Path, session: int, message: int | None, text: str, written_by: str) -> Note:
    note = digest63(os.urandom(16))
    values = {
        "note": note,
        "session": session,
        "message": message,
        "text": clean_text(text, "note"),
        "written_by": clean_line(written_by, "writer"),
        "now": times.now(),
    }
    with editing(root, [session]) as db:
        db.execute(SQL["add"], values)
        return _load(db, note)


def edit(root: Path, name: str, text: str) -> Note:
    with editing(root) as db:
        note = _find(db, name)
        db.execute(SQL["edit"], {"note": note, "text": clean_text(text, "note"), "now": times.now()})
        return _load(db, note)


def remove(root: Path, name: str) -> Note:
    with editing(root) as db:
        note = _find(db, name)
        removed = _load(db, note)
        db.execute(SQL["remove"], {"note": note})
    return removed


def notes_of(root: Path, session: int | None) -> list[Note]:
    """Return one session's notes, or for None all notes, oldest first."""
    statement = SQL["all"] if session is None else SQL["of_session"]
    return [_note(row) for row in read(root, statement, {"session": session})]
