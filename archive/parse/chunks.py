"""The parse stage: stored bytes in, staging packages out, a bounded chunk at a time."""

import sqlite3
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import msgspec

from threadkeep.archive import sources
from threadkeep.archive.parse import marked
from threadkeep.archive.parse.cursors import Cursor, Parsed, ParseJob
from threadkeep.archive.parse.framing import (
    MISSHAPEN,
    SNIFF_BYTES,
    Fault,
    Frame,
    Framer,
    as_utf8,
    encoding_of,
    shape_of,
    take,
)
from threadkeep.archive.parse.heads import identify, is_record_of, portable
from threadkeep.archive.parse.records import misshapen, parse_record
from threadkeep.archive.parse.rows import Rows, Tails
from threadkeep.archive.sources.contract import Record, Source
from threadkeep.archive.store import blobs, durable, markers, staging
from threadkeep.archive.store.catalog import Version

PACKAGE_ROWS = 50_000


class Saved(msgspec.Struct, array_like=True):
    """All that is carried from one chunk of a file to the next."""

    parser: msgspec.Raw
    tails: Tails
    framer: Framer


def parse(root: Path, job: ParseJob) -> Parsed:
    """Parse the job's versions in order until its budget is spent."""
    with durable.connect(root, "source") as db:
        return parse_with(root, db, job)


def parse_with(root: Path, db: sqlite3.Connection, job: ParseJob, forgotten: markers.Markers | None = None) -> Parsed:
    """`db` is source.db, or a copy of what it says of the job's versions. Given `forgotten`, it opens no database."""
    return _Parser(root, db, job, markers.load(root) if forgotten is None else forgotten).run()


def _start_of(root: Path, db: sqlite3.Connection, version: Version) -> bytes:
    return take(blobs.read_version(root, db, version.id, 0, version.size), SNIFF_BYTES)


def text_from(root: Path, db: sqlite3.Connection, version: Version, offset: int, first: bytes = b"") -> Iterator[bytes]:
    """The version as UTF-8, from `offset` on. In a UTF-16 file, offsets count its bytes as UTF-8."""
    if encoding := encoding_of(first or _start_of(root, db, version)):
        return _skip(as_utf8(blobs.read_version(root, db, version.id, 0, version.size), encoding), offset)
    return blobs.read_version(root, db, version.id, offset, version.size)


def frames(
    root: Path, db: sqlite3.Connection, version: Version, source: Source, framer: Framer, offset: int
) -> Iterator[Frame]:
    if source.layout == "opaque":
        return iter([(0, 0, b"")])
    first = _start_of(root, db, version)
    blocks = text_from(root, db, version, offset, first)
    if source.layout == "text":
        return framer.whole(blocks, offset)
    if source.layout == "marked":
        return marked.frames(blocks, offset, source.starts or b"", framer.cap)
    start = next(as_utf8([first], encoding_of(first)))
    if start.isspace():
        start = take(dropwhile(bytes.isspace, text_from(root, db, version, 0, first)), SNIFF_BYTES)
    shape = shape_of(start)
    if shape == "lines":
        return framer.lines(blocks, offset)
    return framer.values(blocks, offset, shape == "array", partial(is_record_of, source, portable(version.path)))


def _skip(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count < len(block):
            yield block[max(count, 0) :]
        count -= len(block)


def _carry(state: Any, tails: Tails, framer: Framer) -> bytes | None:
    """None if an odd record left a value in `state` that would not come back. The file is then read from its start."""
    try:
        parser = msgspec.msgpack.encode(state)
        msgspec.msgpack.decode(parser, type=type(state))
    except MISSHAPEN:
        return None
    return msgspec.msgpack.encode(Saved(msgspec.Raw(parser), tails, framer))


class _Parser:
    def __init__(self, root: Path, db: sqlite3.Connection, job: ParseJob, forgotten: markers.Markers) -> None:
        self.root, self.db, self.job, self.forgotten = root, db, job, forgotten
        self.rows, self.packages = Rows(self.forgotten), list[str]()
        self.chunk_bytes = self.total_bytes = self.total_rows = 0

    def run(self) -> Parsed:
        todo = list(reversed(self.job.cursors))
        while todo and self.total_bytes < self.job.budget:
            if unfinished := self._parse_version(todo.pop()):
                todo.append(unfinished)
        self._stage()
        return Parsed(self.packages, todo[::-1], self.total_bytes, self.total_rows)

    def _stage(self) -> None:
        if self.rows.tables["receipts"]:
            tables = self.rows.finish()
            self.packages.append(staging.write_package(self.root, tables))
            self.total_rows += sum(map(len, tables.values()))
            for rows in tables.values():
                rows.clear()  # Rows refers to itself, so they would stay until a rare full collection.
            self.rows, self.chunk_bytes = Rows(self.forgotten), 0

    def _source_of(self, cursor: Cursor) -> Source | None:
        if cursor.source and cursor.offset:
            return sources.registry()[cursor.source]
        stored = blobs.read_version(self.root, self.db, cursor.version.id, 0, cursor.version.size)
        return identify(cursor.version.path, stored, self.job.max_record_bytes)[0]

    def _parse_version(self, cursor: Cursor) -> Cursor | None:
        """Returns where to go on from, if the budget ran out first."""
        version, source = cursor.version, self._source_of(cursor)
        if source is None:
            self.rows.problem(version.id, 0, "unrecognised", "Kept, but no parser knows its format.")
            self.rows.tables["receipts"].append((version.id, 0, 0, version.size, None, None))
            return None
        resumable = source.layout in ("json", "marked")
        saved = msgspec.msgpack.decode(cursor.state, type=Saved) if resumable and cursor.state else None
        state = msgspec.msgpack.decode(saved.parser, type=source.state) if saved else source.state()
        tails = saved.tails if saved else {}
        framer = saved.framer if saved else Framer(self.job.max_record_bytes)
        start = offset = cursor.offset if saved else 0
        path = portable(version.path)

        def receipt(seen: int) -> bytes | None:
            carried = _carry(state, tails, framer)
            self.rows.tables["receipts"].append((version.id, start, offset, seen, source.name, carried))
            return carried

        self.rows.begin_file(version, source, tails)
        for at, end, data in frames(self.root, self.db, version, source, framer, offset):
            if isinstance(data, Fault):
                self.rows.problem(version.id, at, *data)
            elif data is not None:
                self._add(version, source, Record(data, at, path), state)
            moved, offset = end - offset, end
            self.chunk_bytes += moved
            self.total_bytes += moved
            if moved and resumable and self._chunk_is_full():
                carried = receipt(seen=min(offset, version.size - 1))
                self._stage()
                if carried and self.total_bytes >= self.job.budget:
                    return Cursor(version, offset, source.name, carried)
                self.rows.begin_file(version, source, tails)
                start = offset
        receipt(seen=version.size)
        if self._chunk_is_full():
            self._stage()
        return None

    def _chunk_is_full(self) -> bool:
        return self.chunk_bytes >= self.job.chunk_bytes or len(self.rows) >= PACKAGE_ROWS

    def _add(self, version: Version, source: Source, whole: Record, state: Any) -> None:
        end = whole.offset + len(whole.data)
        for record, items in parse_record(source, whole, state):
            try:
                self.rows.add(record, end - record.offset, items)
            except MISSHAPEN as error:
                problem = misshapen(error)
                self.rows.problem(version.id, record.offset, problem.kind, problem.detail)
