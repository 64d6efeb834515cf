"""What changed in a tool's database since it was last stored.

The first version holds every row. After that, a session that changes gets a version of its own, to which its later
changes are appended. So the cost of a change does not grow with the database.

A small database is compared row by row each time. In a large one, only those sessions are compared that have the
newest rows, or whose row counts, rowids or update times differ. All of it is compared once an hour.
"""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
from xxhash import xxh3_128, xxh3_128_digest

from .. import stalls, times
from ..store import catalog
from ..store.catalog import DatabaseCheck, FileKey, SessionRows, Version
from . import walker
from .databases import reading_rows
from .selections import SessionId
from .session_logs import Log, Outline, digest_of, split_digests
from .tables import CopiedRow, Tables

logger = logging.getLogger(__name__)
_MOST_LOGS = 64  # If more sessions than this changed, they are stored together.


class Batch(NamedTuple):
    """Lines that make a new version, or extend one. Each call of `lines` gives the same."""

    lines: Callable[[], Iterator[bytes]]
    sessions: Callable[[], list[SessionRows]]  # What to note of its sessions. Call it once the lines are stored.
    extends: Version | None = None


class RowChanges:
    def __init__(self, db: sqlite3.Connection, key: FileKey, tables: Tables, size: int, detectors: str) -> None:
        self._db = db
        self._key = key
        self._tables = tables
        self._detectors = detectors
        self._began = times.now()
        self._last_check = catalog.database_check(db, key)
        self._stored = catalog.database_sessions(db, key)
        self._is_complete = size <= walker.SMALL_DATABASE_BYTES or bool(key.member) or self._is_check_due()
        self._digests: dict[SessionId, bytes] = {}
        self._loose = split_digests(self._last_check.loose_rows) if self._last_check else set()
        self.restamped: list[SessionRows] = []  # Sessions with other stamps, but the same rows.
        with reading_rows():
            stamps, self._newest = tables.stamps()
        self._stamps = {session: _digest(stamp) for session, stamp in stamps.items()}

    def _is_check_due(self) -> bool:
        last = self._last_check
        if last is None or last.detectors != self._detectors:
            return True
        return not 0 <= self._began - last.checked_at < walker.DATABASE_CHECK_SECONDS * 1_000_000

    def check(self) -> DatabaseCheck:
        """Return what to note once every batch is stored."""
        last = self._last_check
        checked_at = last.checked_at if last and not self._is_complete else self._began
        return DatabaseCheck(self._detectors, checked_at, b"".join(sorted(self._loose)))

    def batches(self) -> Iterator[Batch]:
        if self._last_check is None:
            yield Batch(self._everything, lambda: [*map(self._noted, self._digests)])
            return
        changed, loose = self._compare()
        logger.debug("%d sessions of a database changed; all were compared: %s", len(changed), self._is_complete)
        if loose:
            yield Batch(lambda: iter(loose), list)
        if len(changed) > _MOST_LOGS:
            yield self._together(changed)
        else:
            yield from map(self._log_of, changed)

    def _everything(self) -> Iterator[bytes]:
        for name, line in self._tables.not_copied().items():
            self._loose.add(_not_copied_digest(name, line))
            yield line
        for row in self._digested(self._tables.rows()):
            if row.session is None:
                self._loose.add(digest_of(row.line))
            yield row.line

    def _digested(self, rows: Iterable[CopiedRow]) -> Iterator[CopiedRow]:
        """Pass the rows on, and at their end note each session's digest."""
        hashes: dict[SessionId, xxh3_128] = defaultdict(xxh3_128)
        for row in rows:
            hashes[row.session].update(row.line)
            yield row
        self._digests |= {session: found.digest() for session, found in hashes.items() if session is not None}

    def _compare(self) -> tuple[list[SessionId], list[bytes]]:
        """Find the sessions that changed, and the new lines that belong to none."""
        loose: dict[bytes, bytes] = {}
        with reading_rows():
            rows = self._tables.rows()
            if self._is_complete:
                loose = {_not_copied_digest(name, line): line for name, line in self._tables.not_copied().items()}
            else:
                rows = chain(self._tables.loose_rows(), self._tables.rows(self._suspects()))
            for row in self._digested(rows):
                stalls.progress()
                if row.session is None and digest_of(row.line) not in self._loose:
                    loose[digest_of(row.line)] = row.line
        new_lines = [line for digest, line in loose.items() if digest not in self._loose]
        self._loose.update(loose)
        changed = []
        for session in self._digests:
            noted = self._noted(session)
            stored = self._stored.get(noted.session)
            if stored is None or stored.digest != noted.digest:
                changed.append(session)
            elif stored.stamp != noted.stamp:
                self.restamped.append(noted)
        return changed, new_lines

    def _suspects(self) -> set[SessionId]:
        suspects = set(self._newest)
        for session, stamp in self._stamps.items():
            stored = self._stored.get(_digest(session))
            if stored is None or stored.stamp != stamp:
                suspects.add(session)
        return suspects

    def _noted(self, session: SessionId) -> SessionRows:
        return SessionRows(_digest(session), self._stamps.get(session, b""), self._digests[session])

    def _together(self, changed: list[SessionId]) -> Batch:
        def lines() -> Iterator[bytes]:
            for row in self._tables.rows(self._tables.with_context(changed)):
                yield row.line

        return Batch(lines, lambda: [*map(self._noted, changed)])

    def _log_of(self, session: SessionId) -> Batch:
        tables = self._tables
        with reading_rows():
            outline = Outline(tables.source, tables.rows([session]))
        noted = self._noted(session)
        found = catalog.session_log(self._db, self._key, noted.session)
        if found:
            version, encoded = found
            log = msgspec.msgpack.decode(encoded, type=Log)
            if outline.continues(log):
                noted = noted._replace(log=msgspec.msgpack.encode(outline.log(log)))
                return Batch(lambda: outline.appended(tables.rows([session]), log), lambda: [noted], version)

        def whole() -> Iterator[bytes]:
            context = tables.with_context([session])
            # Only those that come first in the whole database have a bearing on it.
            for row in tables.rows(context) if len(context) > 1 else ():
                if row.session == session:
                    break
                yield row.line
            yield from outline.whole(tables.rows([session]))

        noted = noted._replace(log=msgspec.msgpack.encode(outline.log(None)))
        return Batch(whole, lambda: [noted])


def _digest(value: object) -> bytes:
    return xxh3_128_digest(ascii(value).encode())


def _not_copied_digest(table: str, line: bytes) -> bytes:
    """A table that is left out may grow all day, so it is named again only when its size has another digit."""
    return digest_of(f"{len(line)} {table}".encode())
