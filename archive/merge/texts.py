"""Merging notes. Every text is kept, unless the user has seen it and then changed or removed it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..ids import identity
from ..store.statements import statements

SQL = statements(__file__)
_WRITTEN_BY = "merge"


class Text(NamedTuple):
    """Names one text that a note, a title or a summary has had. The table `replaced_texts` explains the fields."""

    kind: str
    item: int
    written_at: int
    owner: int

    @property
    def note_id(self) -> int:
        """The id that it gets as a note of its own. It is the same in every archive."""
        return identity("", self.kind, f"{self.item}:{self.written_at}")


class NoteRow(NamedTuple):
    id: int
    session: int
    message: int | None
    text: str
    written_by: str
    created_at: int
    updated_at: int
    copy_of: int | None = None

    @property
    def first_id(self) -> int:
        return self.copy_of or self.id


def replaced(db: sqlite3.Connection) -> set[Text]:
    return {Text(*row) for row in db.execute(SQL["replaced"])}


def store_replaced(db: sqlite3.Connection, texts: Iterable[Text]) -> None:
    db.execute(SQL["clear_replaced"])
    db.executemany(SQL["add_replaced"], [text._asdict() for text in sorted(texts)])


def as_note(text: Text, words: str) -> NoteRow:
    """Make a note of a title or summary that lost to another archive's."""
    return NoteRow(text.note_id, text.owner, None, words, _WRITTEN_BY, text.written_at, text.written_at)


def merge_notes(
    ours: sqlite3.Connection, theirs: sqlite3.Connection, gone: set[Text], further: list[NoteRow]
) -> tuple[int, int]:
    """Bring our notes up to date. Returns how many changed, and how many texts are newly kept beside another.

    `gone` has the texts that either side replaced. Those that only repeat a later one are added to it.
    """
    before = _notes(ours)
    dead = {(text.item if text.kind == "notes" else text.note_id, text.written_at) for text in gone}
    states: dict[int, dict[int, NoteRow]] = defaultdict(dict)
    # Ours come last and win, as they may have followed their session to a new id.
    for note in [*further, *_notes(theirs), *before]:
        if (note.first_id, note.updated_at) not in dead:
            states[note.first_id][note.updated_at] = note
    after = {note for by_time in states.values() for note in _distinct_texts(by_time, gone)}
    removed = before - after
    added = after - before
    ours.executemany(SQL["remove_note"], [note._asdict() for note in removed])
    ours.executemany(SQL["add_note"], [note._asdict() for note in added])
    known = {note.id for note in before} | {note.id for note in _notes(theirs)}
    return len({note.id for note in removed | added}), sum(note.id not in known for note in added)


def _notes(db: sqlite3.Connection) -> set[NoteRow]:
    return {NoteRow(*row) for row in db.execute(SQL["notes"])}


def _distinct_texts(by_time: dict[int, NoteRow], gone: set[Text]) -> Iterable[NoteRow]:
    """Give each text of one note an id. The latest keeps the note's own."""
    kept: dict[str, NoteRow] = {}
    for written_at, note in sorted(by_time.items(), reverse=True):
        text = Text("notes", note.first_id, written_at, note.session)
        if note.text in kept:
            gone.add(text)
        elif kept:
            kept[note.text] = note._replace(id=text.note_id, copy_of=note.first_id)
        else:
            kept[note.text] = note._replace(id=note.first_id, copy_of=None)
    return kept.values()
