"""The parse stage: stored bytes in, staging packages out, a bounded chunk at a time."""

import sqlite3
import time
from pathlib import Path
from typing import Any

import msgspec

from .. import sources
from ..errors import DamagedError, ThreadkeepError, describe_bug
from ..sources.contract import Record, Source
from ..store import durable_db, staging, tombstones
from .content import Content, frames, stored
from .cursors import Cursor, Parsed, ParseJob, Saved, Tails, Unparsed
from .framing import RECORD_ERRORS, Fault, Framer
from .heads import identify, portable
from .records import misfit_in, parse_record
from .rows import Rows

PACKAGE_ROWS = 50_000
MAX_PROBLEM_ROWS = 100  # For one version. One more row counts the rest.


def parse(root: Path, job: ParseJob) -> Parsed:
    """Parse the job's versions in order until its budget is spent."""
    with durable_db.connect(root, "source") as db:
        return parse_with(root, db, job)


def parse_with(
    root: Path, db: sqlite3.Connection, job: ParseJob, forgotten: tombstones.Tombstones | None = None
) -> Parsed:
    """`db` is source.db, or a copy of what it says of the job's versions. Given `forgotten`, it opens no database."""
    return _Parser(root, db, job, tombstones.load(root) if forgotten is None else forgotten).run()


def _carry(state: Any, tails: Tails, framer: Framer, problems: int) -> bytes | None:
    """None if an odd record left a value in `state` that would not come back. The file is then read from its start."""
    try:
        parser = msgspec.msgpack.encode(state)
        msgspec.msgpack.decode(parser, type=type(state))
    except RECORD_ERRORS:
        return None
    return msgspec.msgpack.encode(Saved(msgspec.Raw(parser), tails, framer, problems))


class _Parser:
    def __init__(self, root: Path, db: sqlite3.Connection, job: ParseJob, forgotten: tombstones.Tombstones) -> None:
        self.root = root
        self.db = db
        self.job = job
        self.forgotten = forgotten
        self.rows = Rows(forgotten)
        self.packages: list[str] = []
        self.failures: list[Unparsed] = []
        self.chunk_bytes = 0
        self.total_bytes = 0
        self.total_rows = 0
        self.total_problems = 0
        self.file_problems = 0
        self.staging_seconds = 0.0

    def run(self) -> Parsed:
        pending = list(reversed(self.job.cursors))
        while pending and self.total_bytes < self.job.budget:
            if unfinished := self._try_version(pending.pop()):
                pending.append(unfinished)
        self._stage()
        return Parsed(
            self.packages,
            pending[::-1],
            self.total_bytes,
            self.total_rows,
            self.total_problems,
            self.failures,
            self.staging_seconds,
        )

    def _try_version(self, cursor: Cursor) -> Cursor | None:
        """A version that fails gets no receipt for the failed chunk, so the next pass tries it again."""
        try:
            return self._parse_version(cursor)
        except DamagedError as error:
            self.failures.append(Unparsed(cursor.version.path, str(error), is_damaged=True))
        except (ThreadkeepError, OSError, MemoryError, sqlite3.Error):
            raise
        except Exception as error:
            self.failures.append(Unparsed(cursor.version.path, describe_bug(error), is_damaged=False))
        return None

    def _stage(self) -> None:
        if len(self.rows) or self.rows.tables["receipts"]:
            began = time.perf_counter()
            tables = self.rows.finish()
            self.packages.append(staging.write_package(self.root, tables))
            self.staging_seconds += time.perf_counter() - began
            self.total_rows += sum(map(len, tables.values()))
            for rows in tables.values():
                rows.clear()  # Rows refers to itself, so they would stay until a rare full collection.
            self.rows = Rows(self.forgotten)
            self.chunk_bytes = 0

    def _source_of(self, cursor: Cursor, content: Content) -> Source | None:
        if cursor.source and cursor.offset:
            return sources.registry().get(cursor.source)
        return identify(content.path, content.read(0), self.job.max_record_bytes)[0]

    def _parse_version(self, cursor: Cursor) -> Cursor | None:
        """Returns where to go on from, if the budget ran out first."""
        version = cursor.version
        content = stored(self.root, self.db, version)
        source = self._source_of(cursor, content)
        self.file_problems = 0
        if source is None:
            self._problem(version.id, 0, "unrecognised", "Kept, but no parser knows its format.")
            self.rows.tables["receipts"].append((version.id, 0, 0, version.size, None, None))
            return None
        resumable = source.layout in ("json", "marked")
        saved, state = cursor.resume(source)
        tails = saved.tails if saved else {}
        framer = saved.framer if saved else Framer(self.job.max_record_bytes)
        start = offset = cursor.offset if saved else 0
        self.file_problems = saved.problems if saved else 0
        path = portable(version.path)

        def receipt(seen: int) -> bytes | None:
            if self.file_problems > MAX_PROBLEM_ROWS:
                detail = f"Further records of this file that were skipped: {self.file_problems - MAX_PROBLEM_ROWS:,}."
                self.rows.problem(version.id, None, "more_problems", detail)
            carried = _carry(state, tails, framer, self.file_problems)
            self.rows.tables["receipts"].append((version.id, start, offset, seen, source.name, carried))
            return carried

        self.rows.begin_file(cursor, source, tails)
        for at, end, data in frames(content, source, framer, offset):
            problems_before = self.file_problems
            if isinstance(data, Fault):
                self._problem(version.id, at, *data)
            elif data is not None:
                self._add(version.id, source, Record(data, at, path), state)
            moved = end - offset
            offset = end
            if at == end:  # The file's end is read again when it grows, and must not count twice.
                self.file_problems = problems_before
            self.chunk_bytes += moved
            self.total_bytes += moved
            if moved and resumable and self._chunk_is_full():
                carried = receipt(seen=min(offset, version.size - 1))
                self._stage()
                if carried and self.total_bytes >= self.job.budget:
                    return cursor._replace(offset=offset, source=source.name, state=carried)
                self.rows.begin_file(cursor, source, tails)
                start = offset
        receipt(seen=version.size)
        if self._chunk_is_full():
            self._stage()
        return None

    def _chunk_is_full(self) -> bool:
        return self.chunk_bytes >= self.job.chunk_bytes or len(self.rows) >= PACKAGE_ROWS

    def _add(self, version: int, source: Source, whole: Record, state: Any) -> None:
        end = whole.offset + len(whole.data)
        for record, items in parse_record(source, whole, state):
            try:
                problems = self.rows.add(record, end - record.offset, items)
            except RECORD_ERRORS:
                misfit = misfit_in(items)
                if misfit is None:  # The items are what the model says they are, so the fault is ours.
                    raise
                problems = [misfit]
            for problem in problems:
                self._problem(version, record.offset, problem.kind, problem.detail)

    def _problem(self, version: int, offset: int, kind: str, detail: str) -> None:
        self.total_problems += 1
        self.file_problems += 1
        if self.file_problems <= MAX_PROBLEM_ROWS:
            self.rows.problem(version, offset, kind, detail)
