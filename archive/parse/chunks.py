"""The parse stage: stored bytes in, staging packages out, a bounded chunk at a time."""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from pathlib import Path, PurePosixPath

import msgspec

from ...schemas.records import Problem, Session
from .. import sources
from ..errors import DamagedError, ThreadkeepError, describe_bug
from ..sources.contract import Record, Source
from ..store import durable_db, staging, tombstones
from . import repeats, unknown
from .accounting import Ledger
from .content import Content, frames, stored
from .cursors import Cursor, Parsed, ParseJob, Saved, Tails, Unparsed
from .framing import RECORD_ERRORS, Fault, Frame, Framer
from .heads import identify, portable
from .records import ParsedRecord, RecordParser
from .rows import Rows, SizedRecord

logger = logging.getLogger(__name__)
PACKAGE_ROWS = 50_000
_RUN_FRAMES = 1024
_RUN_BYTES = 4 << 20


def parse(root: Path, job: ParseJob) -> Parsed:
    """Parse the job's versions in order until its budget is spent."""
    with durable_db.connect(root, "source") as db:
        return parse_with(root, db, job)


def parse_with(
    root: Path, db: sqlite3.Connection, job: ParseJob, forgotten: tombstones.Tombstones | None = None
) -> Parsed:
    """Parse with `db`: source.db, or a copy of its rows for the job.

    Given `forgotten`, no database is opened.
    """
    if forgotten is None:
        forgotten = tombstones.load(root)
    return _Parser(root, db, job, forgotten).run()


class _Reading:
    """How far one version has been read, with all that is carried from record to record."""

    def __init__(self, cursor: Cursor, source: Source, cap: int) -> None:
        saved, self.state = cursor.resume(source)
        self.cursor = cursor
        self.source = source
        self.tails: Tails = saved.tails if saved else {}
        self.framer = saved.framer if saved else Framer(cap)
        self.ledger = saved.ledger if saved else Ledger()
        self.problems_before = saved.problems if saved else 0
        self.offset = cursor.offset if saved else 0
        self.chunk_start = self.offset
        self.parser = RecordParser(source, self.state)
        self._ledger_at_offset: Ledger | None = None

    def parse_unless_known(self, record: Record) -> list[ParsedRecord]:
        """A chat that an earlier export has, byte for byte, need only be noted as one of this file's."""
        if self.source.session_of and repeats.is_within(self.cursor.known, record):
            with suppress(*RECORD_ERRORS):
                session = self.source.session_of(record.data)
                if session:
                    return [(record, [Session(session, exists=True)])]
        return self.parser.parse(record)

    def keep_ledger(self) -> None:
        """Save the ledger as it is now: the next record is read again when the file grows, and must
        count once.
        """
        self._ledger_at_offset = msgspec.msgpack.decode(msgspec.msgpack.encode(self.ledger), type=Ledger)

    def carried(self, problems: int) -> bytes | None:
        """Encode what the next chunk needs.

        Gives None if an odd record left a state that would not come back.
        """
        try:
            parser = msgspec.msgpack.encode(self.state)
            msgspec.msgpack.decode(parser, type=type(self.state))
        except RECORD_ERRORS:
            return None
        ledger = self._ledger_at_offset or self.ledger
        return msgspec.msgpack.encode(Saved(msgspec.Raw(parser), self.tails, self.framer, problems, ledger))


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
        self.most_problem_rows = 0
        self.staging_seconds = 0.0

    def run(self) -> Parsed:
        pending = deque(self.job.cursors)
        while pending and self.total_bytes < self.job.budget:
            unfinished = self._try_version(pending.popleft())
            if unfinished:
                pending.appendleft(unfinished)
        self._stage()
        logger.debug("Parsed %d bytes into %d rows", self.total_bytes, self.total_rows)
        return Parsed(
            self.packages,
            list(pending),
            self.total_bytes,
            self.total_rows,
            self.total_problems,
            self.failures,
            self.staging_seconds,
        )

    def _try_version(self, cursor: Cursor) -> Cursor | None:
        """Parse a version, or note why it failed.

        A failed chunk gets no receipt, so the next pass tries again.
        """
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
        """Write the rows so far as a package, and begin the next."""
        if self.rows.size() or self.rows.tables["receipts"]:
            began = time.perf_counter()
            tables = self.rows.finish()
            self.packages.append(staging.write_package(self.root, tables))
            self.staging_seconds += time.perf_counter() - began
            self.total_rows += sum(map(len, tables.values()))
            self.rows = Rows(self.forgotten)
            self.chunk_bytes = 0

    def _source_of(self, cursor: Cursor, content: Content) -> Source | None:
        # A file that no parser knew may have grown into one that a parser does know.
        if cursor.source and cursor.offset and not unknown.is_stand_in(cursor.source):
            return sources.registry().get(cursor.source)
        if cursor.recognised in sources.registry():
            return sources.registry()[cursor.recognised]
        source, _ = identify(content.path, content.read(0), self.job.max_record_bytes)
        return source

    def _parse_version(self, cursor: Cursor) -> Cursor | None:
        """Parse one version. Returns where to go on from, if the budget ran out first."""
        version = cursor.version
        content = stored(self.root, self.db, version)
        source = self._source_of(cursor, content)
        self.file_problems = 0
        self.most_problem_rows = cursor.most_problem_rows
        if source is None:
            self._problem(version.id, 0, "unrecognised", "Kept, but no parser knows its format.")
            self.rows.tables["receipts"].append((version.id, 0, 0, version.size, None, None))
            return None
        resumable = source.layout in ("json", "marked")
        reading = _Reading(cursor, source, self.job.max_record_bytes)
        self.file_problems = reading.problems_before
        path = portable(version.path)
        self.rows.begin_file(cursor, source, reading.tails, reading.ledger)
        remaining = frames(content, source, reading.framer, reading.offset)
        while run := self._next_run(remaining, reading.offset):
            has_moved = self._add_run(reading, path, run)
            if has_moved and resumable and self._chunk_is_full():
                end = reading.offset
                carried = self._receipt(reading, seen=min(end, version.size - 1))
                self._stage()
                if carried and self.total_bytes >= self.job.budget:
                    return cursor._replace(offset=end, source=source.name, state=carried)
                self.rows.begin_file(cursor, source, reading.tails, reading.ledger)
                reading.chunk_start = end
        self._receipt(reading, seen=version.size)
        if self._chunk_is_full():
            self._stage()
        return None

    def _next_run(self, remaining: Iterator[Frame], offset: int) -> list[Frame]:
        """Take the next few frames, and none past the one that fills the chunk."""
        last = offset + min(_RUN_BYTES, self.job.chunk_bytes - self.chunk_bytes)
        run = []
        for frame in islice(remaining, _RUN_FRAMES):
            run.append(frame)
            _, end, _ = frame
            if end >= last:
                break
        return run

    def _add_run(self, reading: _Reading, path: PurePosixPath, run: list[Frame]) -> bool:
        """Add the frames' rows. Returns whether the last frame moved the cursor.

        All are parsed before any is added. Each step then stays in the processor's caches, which saves a sixth.
        """
        parse = reading.parse_unless_known if reading.cursor.known else reading.parser.parse
        finished: list[SizedRecord] = []
        faults = []
        start = reading.offset
        for at, end, data in run:
            if at != end and type(data) is bytes:
                for record, items in parse(Record(data, at, path)):
                    finished.append((record, at + len(data) - record.offset, items))
            elif at != end and isinstance(data, Fault):
                faults.append((at, Problem(*data)))
            has_moved = end != reading.offset
            reading.offset = end
        self._note_problems(reading, sorted([*faults, *self.rows.add(finished)], key=itemgetter(0)))
        for at, end, data in run:
            if at == end and data is not None:
                self._add_unfinished(reading, path, at, data)
        self.chunk_bytes += reading.offset - start
        self.total_bytes += reading.offset - start
        return has_moved

    def _add_unfinished(self, reading: _Reading, path: PurePosixPath, at: int, data: bytes | Fault) -> None:
        """Add the file's end. It is read again when the file grows, and must not count twice."""
        problems_before = self.file_problems
        if isinstance(data, Fault):
            self._note_problems(reading, [(at, Problem(*data))])
        else:
            reading.keep_ledger()
            parsed = reading.parser.parse(Record(data, at, path))
            sized = [(record, at + len(data) - record.offset, items) for record, items in parsed]
            self._note_problems(reading, self.rows.add(sized))
        self.file_problems = problems_before

    def _note_problems(self, reading: _Reading, problems: list[tuple[int, Problem]]) -> None:
        for offset, problem in problems:
            self._problem(reading.cursor.version.id, offset, problem.kind, problem.detail)

    def _receipt(self, reading: _Reading, seen: int) -> bytes | None:
        """Add the rows that say how far the version is read.

        Returns what is carried to its next chunk.
        """
        version = reading.cursor.version.id
        further = self.file_problems - self.most_problem_rows
        if further > 0:
            detail = f"Further records of this file that were skipped: {further:,}."
            self.rows.problem(version, None, "more_problems", detail)
        carried = reading.carried(self.file_problems)
        receipt = (version, reading.chunk_start, reading.offset, seen, reading.source.name, carried)
        self.rows.tables["receipts"].append(receipt)
        self.rows.tables["record_counts"] += reading.ledger.rows(version, reading.source)
        return carried

    def _chunk_is_full(self) -> bool:
        return self.chunk_bytes >= self.job.chunk_bytes or self.rows.size() >= PACKAGE_ROWS

    def _problem(self, version: int, offset: int, kind: str, detail: str) -> None:
        self.total_problems += 1
        self.file_problems += 1
        if self.file_problems <= self.most_problem_rows:
            self.rows.problem(version, offset, kind, detail)
