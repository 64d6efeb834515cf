"""Stage 4: commit packages, with their receipts, to index.db.

Every merge is commutative and idempotent, so neither the order of arrival nor a replay changes the
result.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from ...schemas.arrow import PACKAGE
from . import children, durable_db, generations, pages, receipts, staging
from .generations import Connection, scalar
from .staging import Columns, Row
from .statements import statements

SQL = statements(__file__)
# Tables whose rows are mostly new, and how many of their first columns are the key.
_MOSTLY_NEW = {"entries": 2, "copies": 1, "calls": 1, "results": 1, "usage": 1}
_ROWS_AT_ONCE = 64
NamedColumns = dict[str, list[Any]]


def commit(root: Path, generation: Path, packages: Sequence[str]) -> int:
    """Merge the packages into the index in one transaction. Returns how many rows they held."""
    rows = 0
    with generations.writing(generation) as db, durable_db.connect(root, "source") as source:
        for package in packages:
            tables = staging.read_package(root, package)
            rows += sum(len(first_column) for first_column, *_ in tables.values())
            _note_receipts(db, source, tables.get("receipts", []))
            _apply(db, tables)
        receipts.note_last_change(db, source)
        children.choose(db)
    return rows


def _note_receipts(db: Connection, source: sqlite3.Connection, columns: Columns) -> None:
    for version, start, _offset, seen, _source, _state in zip(*columns, strict=True):
        db.execute(SQL["reopen"], {"version": version, "start": start})
        receipts.note_content(db, source, version, start, seen)


def _apply(db: Connection, package: dict[str, Columns]) -> None:
    """Merge one package's rows into the index."""
    tables = {name: dict(zip(PACKAGE[name].names, columns, strict=True)) for name, columns in package.items()}

    def column(table: str, name: str) -> list[Any]:
        return tables[table][name] if table in tables else []

    if "entries" in tables:
        _note_appends(db, tables["entries"], column("calls", "id"), column("results", "id"))
    if "usage" in tables:
        usage = tables["usage"]
        values = {"sessions": json.dumps(list(set(usage["session"]))), "anchors": json.dumps(usage["anchor"])}
        db.execute(SQL["note_shared_requests"], values)
    if "copies" in tables:
        _add_copies(db, tables["copies"], column("pages", "data"))
    # A receipt brings its version's counts from the first byte on.
    db.execute(SQL["drop_record_counts"], {"versions": json.dumps(column("receipts", "version"))})
    for name, columns in package.items():
        if name not in ("copies", "pages"):
            _merge(db, name, columns)
    db.execute(SQL["models"], {"requests": json.dumps(column("usage", "id"))})
    if "leaf_titles" in tables:
        db.execute(SQL["touch_owners"], {"messages": json.dumps(column("leaf_titles", "message"))})
    touched = {session for table in ("attributes", "session_files", "events") for session in column(table, "session")}
    db.execute(SQL["touch"], {"sessions": json.dumps(list(touched))})


def _note_appends(db: Connection, entries: NamedColumns, calls: list[int], results: list[int]) -> None:
    """List what long sessions gain. One that is told again of an older entry or message loses its resume point."""
    sessions = json.dumps(list(set(entries["session"])))
    for (session,) in db.execute(SQL["resumable"], {"sessions": sessions}).fetchall():
        ids = [entry for holder, entry in zip(entries["session"], entries["id"], strict=True) if holder == session]
        db.execute(SQL["note_appended"], {"session": session, "entries": json.dumps(ids)}).fetchall()
        values = {"session": session, "calls": json.dumps(calls), "results": json.dumps(results)}
        db.execute(SQL["note_answered"], values).fetchall()


def _merge(db: Connection, table: str, columns: Sequence[Sequence[Any]]) -> None:
    """Run the table's statement for each row that needs it."""
    rows = _insert_new(db, table, columns) if table in _MOSTLY_NEW else list(zip(*columns, strict=True))
    db.executemany(SQL[table], rows)
    if table == "results":
        db.executemany(SQL["output_bytes"], rows)


def _insert_new(db: Connection, table: str, columns: Sequence[Sequence[Any]]) -> list[Row]:
    """Insert rows many at a time, which takes half as long. Returns those that may still have to be merged."""
    whole = len(columns[0]) - len(columns[0]) % _ROWS_AT_ONCE
    target, _, _ = SQL[table].removeprefix("INSERT ").partition("VALUES")
    marks = ",".join([f"({','.join('?' * len(columns))})"] * _ROWS_AT_ONCE)
    before = scalar(db, SQL["changes"])
    if whole:
        values = [iter(column) for column in columns] * _ROWS_AT_ONCE
        db.executemany(f"INSERT OR IGNORE {target} VALUES {marks}", zip(*values, strict=False))
    inserted = scalar(db, SQL["changes"]) - before
    if inserted == whole:
        return list(zip(*(column[whole:] for column in columns), strict=True))

    rows = list(zip(*columns, strict=True))
    seen = set()
    repeats = []
    for row in rows[:whole]:
        key = row[: _MOSTLY_NEW[table]]
        if key in seen:
            repeats.append(row)
        seen.add(key)
    were_all_new = inserted == len(seen)  # If not, any of them may have met an older row.
    return repeats + rows[whole:] if were_all_new else rows


def _add_copies(db: Connection, copies: NamedColumns, page_data: list[bytes]) -> None:
    ids = sorted(set(copies["id"]))
    stored = db.execute(SQL["stored_copies"], {"messages": json.dumps(ids)}).fetchall()
    if not stored and len(ids) == len(copies["id"]):  # No message is met twice, as is usual.
        _insert_copies(db, copies, page_data)
        return
    merges = _Merges(stored)
    is_new = list(map(merges.is_new, *(copies[name] for name in ("id", "hash", "session", "revision", "at"))))
    fresh = {name: list(compress(values, is_new)) for name, values in copies.items()}
    _insert_copies(db, fresh, _without_replays(page_data, fresh))
    merges.apply(db)


def _insert_copies(db: Connection, copies: NamedColumns, page_data: list[bytes]) -> None:
    """Insert new copies.

    A package numbers its pages from 0, and they follow those that the index has.
    """
    first_doc = scalar(db, SQL["last_doc"]) + 1
    first_page = scalar(db, SQL["last_page"]) + 1
    columns = copies | {"page": [None if page is None else first_page + page for page in copies["page"]]}
    prose = columns.pop("prose")
    docs = range(first_doc, first_doc + len(prose))
    db.executemany(SQL["pages"], [(page, data) for page, data in enumerate(page_data, first_page) if data])
    _merge(db, "copies", [docs, *columns.values()])
    db.executemany(SQL["prose"], [(doc, text) for doc, text in enumerate(prose, first_doc) if text])


def _without_replays(page_data: list[bytes], fresh: NamedColumns) -> list[bytes]:
    """Return the pages with only the bodies of new copies. A page with none becomes empty."""
    kept = defaultdict(set)
    for page, slot in zip(fresh["page"], fresh["slot"], strict=True):
        kept[page].add(slot)
    result = []
    for page, data in enumerate(page_data):
        result.append(pages.keeping(data, kept[page]) if page in kept else b"")
    return result


class _Merges:
    """What follows from meeting a message again: in another session, in another form, or simply
    replayed.
    """

    def __init__(self, stored: list[Any]) -> None:
        self._holder: dict[int, int] = {}  # The session that holds each message.
        # Each copy's revision and time.
        self._stamps: dict[tuple[int, int], tuple[int, int | None]] = {}
        for message, digest, session, revision, at in stored:
            self._holder[message] = session
            self._stamps[message, digest] = (revision, at)
        self._overlaps: set[tuple[int, int]] = set()
        self._restamped: list[dict[str, int | None]] = []
        self._contested: set[int] = set()  # The messages whose current copy must be chosen again.

    def is_new(self, message: int, digest: int, session: int, revision: int, at: int | None) -> bool:
        """Note a copy, and say whether it needs a row of its own."""
        known = message in self._holder
        holder = self._holder.setdefault(message, session)
        if holder != session:
            self._overlaps.update([(holder, session), (session, holder)])
        if (message, digest) not in self._stamps:
            self._stamps[message, digest] = (revision, at)
            if known:
                self._contested.add(message)
            return True
        known_revision, known_at = self._stamps[message, digest]
        is_earlier = at is not None and (known_at is None or at < known_at)
        if revision > known_revision or is_earlier:
            self._restamped.append({"message": message, "hash": digest, "revision": revision, "at": at})
            self._contested.add(message)
        return False

    def apply(self, db: Connection) -> None:
        db.executemany(SQL["overlaps"], self._overlaps)
        db.executemany(SQL["restamp"], self._restamped)
        contested = [{"message": message, "session": self._holder[message]} for message in self._contested]
        db.executemany(SQL["elect"], contested)
