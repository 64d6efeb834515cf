"""Merging user.db. For each tag, star, price and the like, the latest edit wins, and a removal is an edit too.

Every archive judges by the same rule, so the order of merges does not matter.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ..store.durable_db import transaction
from ..store.statements import statements
from . import texts
from .texts import Text

SQL = statements(__file__)
Row = dict[str, Any]
Key = tuple[Any, ...]


class Kind(NamedTuple):
    table: str
    key: tuple[str, ...]
    time: str | None = None  # The column that dates a row for which no edit was recorded.
    text: str | None = None  # The column with the user's own words, which are never dropped unseen.


MEMBERS = Kind("collection_members", ("collection", "session", "message"))
KINDS = (
    Kind("tags", ("session", "tag"), "set_at"),
    Kind("stars", ("session",), "set_at"),
    Kind("titles", ("session",), "set_at", "title"),
    Kind("summaries", ("session",), "set_at", "summary"),
    Kind("prices", ("model", "since")),
    Kind("query_names", ("name",), "saved_at"),
    Kind("collections", ("name",), "pinned_at"),
    MEMBERS,
    Kind("queries", ("id",)),
    Kind("label_batches", ("id",), "imported_at"),
    Kind("labels", ("batch", "line")),
    Kind("context_receipts", ("id",)),
    Kind("context_citations", ("receipt", "position")),
    Kind("evidence", ("session",), "saved_at"),
    Kind("evidence_sessions", ("evidence", "session")),
)


class State(NamedTuple):
    """What an archive knows of one key. With no row, it was removed."""

    edited_at: int
    row: Row | None
    is_recorded: bool = False  # It has a row in `edits`.

    def precedence(self) -> tuple[int, bool, str]:
        return self.edited_at, self.row is None, repr(self.row)


class _Member(NamedTuple):
    collection: str
    position: int
    session: int
    message: int | None
    first_position: int


class Changes(NamedTuple):
    rows: int
    conflicts: int  # Texts that are now kept as a further note.


def merge(ours: sqlite3.Connection, theirs: sqlite3.Connection) -> Changes:
    """Take in their notes, tags and the rest, in one transaction. `theirs` is a scratch copy, and is changed."""
    with transaction(ours):
        changed = _merge_label_schemas(ours, theirs)
        our_edits = _edits(ours)
        their_edits = _edits(theirs)
        gone = texts.replaced(ours) | texts.replaced(theirs)
        merged: dict[str, dict[Key, State]] = {}
        beaten: list[texts.NoteRow] = []
        for kind in KINDS:
            our_states = _states(ours, kind, our_edits[kind.table])
            their_states = _states(theirs, kind, their_edits[kind.table])
            states = _latest(our_states, their_states)
            _follow_references(kind, states, merged, [our_states, their_states])
            merged[kind.table] = states
            changed += _store(ours, kind, our_states, states)
            beaten += _beaten_texts(kind, states, [our_states, their_states])
        notes, conflicts = texts.merge_notes(ours, theirs, gone, beaten)
        # The triggers have taken these writes for the user's own.
        if gone != texts.replaced(ours):
            texts.store_replaced(ours, gone)
        _store_edits(ours, merged)
    return Changes(changed + notes, conflicts)


def _rows(db: sqlite3.Connection, query: str) -> list[Row]:
    cursor = db.execute(query)
    names = [name for name, *_ in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def _edits(db: sqlite3.Connection) -> dict[str, dict[Key, int]]:
    """Return when each key was last edited. An edit counts as later than the one before, whatever the clock said."""
    edits: dict[str, dict[Key, int]] = defaultdict(dict)
    for table, key_json, edited_at in db.execute(SQL["edits"]):
        key = tuple(json.loads(key_json))
        edits[table][key] = max(edited_at, edits[table].get(key, 0) + 1)
    return edits


def _store_edits(db: sqlite3.Connection, merged: dict[str, dict[Key, State]]) -> None:
    held = _edits(db)
    wanted = {
        table: {key: state.edited_at for key, state in states.items() if state.is_recorded}
        for table, states in merged.items()
    }
    if all(held[table] == edits for table, edits in wanted.items()):
        return
    db.execute(SQL["clear_edits"])
    for kind in KINDS:
        for key, edited_at in wanted[kind.table].items():
            owner = dict(zip(kind.key, key, strict=True)).get("session")
            db.execute(SQL["add_edit"], {"kind": kind.table, "key": json.dumps(key), "owner": owner, "at": edited_at})


def _states(db: sqlite3.Connection, kind: Kind, edits: dict[Key, int]) -> dict[Key, State]:
    states = {key: State(edited_at, None, is_recorded=True) for key, edited_at in edits.items()}
    for row in _rows(db, SQL["members"] if kind is MEMBERS else f"SELECT * FROM {kind.table}"):
        key = tuple(row[column] for column in kind.key)
        if key in edits:
            states[key] = State(edits[key], row, is_recorded=True)
        else:
            states[key] = State(row[kind.time] if kind.time else 0, row)
    return states


def _latest(ours: dict[Key, State], theirs: dict[Key, State]) -> dict[Key, State]:
    latest = dict(ours)
    for key, state in theirs.items():
        if key not in ours or (state != ours[key] and state.precedence() > ours[key].precedence()):
            latest[key] = state
    return latest


def _follow_references(
    kind: Kind, states: dict[Key, State], merged: dict[str, dict[Key, State]], sides: list[dict[Key, State]]
) -> None:
    """Keep a query that is still in use, and drop the labels of a batch that is gone."""
    if kind.table == "queries":
        users = [*merged["query_names"].values(), *merged["collections"].values()]
        in_use = {(user.row["query"],) for user in users if user.row}
        for side in sides:
            for key in in_use & side.keys():
                states[key] = states[key]._replace(row=states[key].row or side[key].row)
    elif kind.table == "labels":
        batches = {state.row["id"] for state in merged["label_batches"].values() if state.row}
        for key, state in states.items():
            if state.row and state.row["batch"] not in batches:
                states[key] = state._replace(row=None)


def _beaten_texts(kind: Kind, states: dict[Key, State], sides: list[dict[Key, State]]) -> list[texts.NoteRow]:
    """Make notes of the titles or summaries that lost. Those that the user replaced are dropped later."""
    if kind.text is None:
        return []
    notes = []
    for side in sides:
        for key, state in side.items():
            winner = states[key].row or {}
            if state.row and state.row[kind.text] != winner.get(kind.text):
                session = state.row["session"]
                text = Text(kind.table, session, state.row["set_at"], session)
                notes.append(texts.as_note(text, f"Its {kind.text} on another machine: {state.row[kind.text]}"))
    return notes


def _store(db: sqlite3.Connection, kind: Kind, before: dict[Key, State], after: dict[Key, State]) -> int:
    """Write the rows that differ, and return how many they are."""
    old_rows = {key: state.row for key, state in before.items()}
    changed = [key for key, state in after.items() if state.row != old_rows.get(key)]
    if kind is MEMBERS:
        _store_members(db, [state.row for state in after.values() if state.row])
        return len(changed)
    condition = " AND ".join(f"{column} IS ?" for column in kind.key)
    for key in changed:
        db.execute(f"DELETE FROM {kind.table} WHERE {condition}", key)
        row = after[key].row
        if row:
            places = ", ".join(f":{column}" for column in row)
            db.execute(f"INSERT INTO {kind.table} ({', '.join(row)}) VALUES ({places})", row)
    return len(changed)


def _store_members(db: sqlite3.Connection, members: list[Row]) -> None:
    """Store the members of all collections. Those that were given one position in two archives move down."""
    members.sort(key=lambda member: (member["first_position"], member["session"], member["message"] or 0))
    last_position: dict[str, int] = defaultdict(int)
    wanted = set()
    for member in members:
        position = max(member["first_position"], last_position[member["collection"]] + 1)
        last_position[member["collection"]] = position
        wanted.add(_Member(position=position, **member))
    held = {_Member(**row) for row in _rows(db, SQL["placed_members"])}
    db.executemany(SQL["remove_member"], [member._asdict() for member in held - wanted])
    db.executemany(SQL["add_member"], [member._asdict() for member in wanted - held])


class _Schema(NamedTuple):
    name: str
    definition: str
    repeat: int  # A schema can go back to an earlier definition, which is then a further version.


def _schemas(db: sqlite3.Connection) -> dict[_Schema, Row]:
    found = {}
    seen: Counter[tuple[str, str]] = Counter()
    for row in _rows(db, SQL["label_schemas"]):
        seen[row["name"], row["definition"]] += 1
        found[_Schema(row["name"], row["definition"], seen[row["name"], row["definition"]])] = row
    return found


def _merge_label_schemas(ours: sqlite3.Connection, theirs: sqlite3.Connection) -> int:
    """Number each schema's definitions in the order in which they were added, and point both sides' batches at them."""
    our_schemas = _schemas(ours)
    their_schemas = _schemas(theirs)
    if our_schemas == their_schemas:
        return 0
    added_at: dict[_Schema, int] = {}
    for schema, row in [*our_schemas.items(), *their_schemas.items()]:
        added_at[schema] = min(row["added_at"], added_at.get(schema, row["added_at"]))
    latest: Counter[str] = Counter()
    versions = {}
    ours.execute(SQL["clear_label_schemas"])
    for schema in sorted(added_at, key=lambda schema: (added_at[schema], schema)):
        latest[schema.name] += 1
        versions[schema] = latest[schema.name]
        ours.execute(SQL["add_label_schema"], schema._asdict() | {"version": versions[schema], "at": added_at[schema]})
    for db, schemas in ((ours, our_schemas), (theirs, their_schemas)):
        renumbered = {(schema.name, row["version"]): versions[schema] for schema, row in schemas.items()}
        for batch, name, version in db.execute(SQL["batch_schemas"]).fetchall():
            db.execute(SQL["renumber_batch"], {"batch": batch, "version": renumbered.get((name, version), version)})
    return len(added_at) - len(our_schemas)
