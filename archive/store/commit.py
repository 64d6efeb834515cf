"""Stage 4: commit packages, with their receipts, to index.db.

Every merge is commutative and idempotent, so neither the order of arrival nor a replay changes the result.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import durable_db, generations, pages, receipts, staging
from .generations import Connection, scalar
from .staging import Columns
from .statements import statements

SQL = statements(__file__) | statements(str(Path(__file__).with_name("children")))


def commit(root: Path, generation: Path, packages: Sequence[str]) -> int:
    """Returns how many rows the packages held."""
    rows = 0
    with generations.writing(generation) as db, durable_db.connect(root, "source") as source:
        for package in packages:
            tables = staging.read_package(root, package)
            rows += sum(len(columns[0]) for columns in tables.values())
            _note_receipts(db, source, tables.get("receipts", []))
            _apply(db, tables)
        receipts.note_last_change(db, source)
        db.execute(SQL["choose_children"])
    return rows


def _note_receipts(db: Connection, source: sqlite3.Connection, columns: Columns) -> None:
    for version, start, _, seen, *_ in zip(*columns, strict=True):
        db.execute(SQL["reopen"], {"version": version, "start": start})
        receipts.note_content(db, source, version, start, seen)


def _apply(db: Connection, tables: dict[str, Columns]) -> None:
    (page_data,) = tables.pop("pages", [[]])
    if "copies" in tables:
        _add_copies(db, tables.pop("copies"), page_data)
    for name, columns in tables.items():
        db.executemany(SQL[name], zip(*columns, strict=True))
    if "usage" in tables:
        db.executemany(SQL["models"], [(model,) for model in set(tables["usage"][3]) if model])
    if "leaf_titles" in tables:
        db.execute(SQL["touch_owners"], (json.dumps(tables["leaf_titles"][0]),))
    touched = {session for name in ("attributes", "session_files") for session in tables.get(name, [[]])[0]}
    touched.update(tables["events"][1] if "events" in tables else ())
    db.execute(SQL["touch"], (json.dumps(list(touched)),))


def _add_copies(db: Connection, columns: Columns, page_data: list[bytes]) -> None:
    ids = sorted(set(columns[0]))
    stored = db.execute(SQL["stored_copies"], (json.dumps(ids),)).fetchall()
    merges = None
    if stored or len(ids) < len(columns[0]):
        merges = _Merges(stored)
        fresh = [row for row in zip(*columns, strict=True) if merges.is_new(row)]
        columns = [list(column) for column in zip(*fresh, strict=True)]
        page_data = _without_replays(page_data, columns)
    if columns:
        *narrow, prose = columns
        first_doc = scalar(db, SQL["last_doc"]) + 1
        first_page = scalar(db, SQL["last_page"]) + 1
        narrow[9] = [None if page is None else first_page + page for page in narrow[9]]
        db.executemany(SQL["pages"], [row for row in enumerate(page_data, first_page) if row[1]])
        db.executemany(SQL["copies"], zip(range(first_doc, first_doc + len(prose)), *narrow, strict=True))
        db.executemany(SQL["prose"], [row for row in enumerate(prose, first_doc) if row[1]])
    if merges:
        merges.apply(db)


def _without_replays(page_data: list[bytes], fresh: Columns) -> list[bytes]:
    """Pages that hold only the bodies of new copies; a page with none becomes empty."""
    kept = defaultdict(set)
    for page, slot in zip(*fresh[9:11], strict=True):
        kept[page].add(slot)
    result = []
    for page, data in enumerate(page_data):
        bodies = pages.unpack(data) if page in kept else []
        if len(bodies) > len(kept[page]):
            data = pages.pack([body if slot in kept[page] else pages.EMPTY_BODY for slot, body in enumerate(bodies)])
        result.append(data if bodies else b"")
    return result


class _Merges:
    """What follows from meeting a message again: in another session, in another form, or simply replayed."""

    def __init__(self, stored: list[Any]) -> None:
        self._holder: dict[int, int] = {row[0]: row[2] for row in stored}
        self._copies: dict[tuple[int, int], tuple[int, int | None]] = {row[:2]: row[3:] for row in stored}
        self._overlaps: set[tuple[int, int]] = set()
        self._restamped: list[tuple[int, int | None, int, int]] = []
        self._contested: set[int] = set()

    def is_new(self, row: tuple[Any, ...]) -> bool:
        message, digest, session, _, revision, at = row[:6]
        known = message in self._holder
        holder = self._holder.setdefault(message, session)
        if holder != session:
            self._overlaps.update([(holder, session), (session, holder)])
        before = self._copies.get((message, digest))
        if before is None:
            self._copies[message, digest] = (revision, at)
            if known:
                self._contested.add(message)
            return True
        if revision > before[0] or (at is not None and (before[1] is None or at < before[1])):
            self._restamped.append((revision, at, message, digest))
            self._contested.add(message)
        return False

    def apply(self, db: Connection) -> None:
        db.executemany(SQL["overlaps"], self._overlaps)
        db.executemany(SQL["restamp"], self._restamped)
        db.executemany(SQL["elect"], [(message, self._holder[message]) for message in self._contested])
