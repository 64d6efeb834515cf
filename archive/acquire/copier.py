"""The acquire stage: copy what is new in each file into blobs."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple, Protocol

from ...schemas.settings import Settings
from .. import stalls
from ..errors import StalledError, UnreadableError
from ..parse import unknown
from ..parse.content import Content, skip, up_to
from ..parse.framing import shape_of
from ..parse.heads import excerpt_of, identify
from ..sources.advice import advice_on
from ..sources.contract import Head, Source
from ..store import blobs, catalog
from ..store.blobs import Blob, BlobWriter, Range
from ..store.catalog import Copy, FileKey, Piece, Seen, Version
from . import containers, databases, downloads
from .chunker import cut, cut_log
from .containers import Member, plain_blocks
from .exclusions import Exclusions
from .row_changes import Batch, RowChanges
from .scanner import Candidate, detectors
from .tables import Tables
from .unknown_files import UnknownFiles
from .walker import printable

logger = logging.getLogger(__name__)
NOT_A_TRANSCRIPT = "Not a transcript or an export that Threadkeep knows."
# A watcher appends a line at a time. After this many small pieces they are stored again as one.
_MOST_SMALL_PIECES = 32
_SMALL_PIECE = 256 << 10
_MOST_NOTED = 4


class Redaction(Protocol):
    """What of a file must not be stored."""

    @property
    def drops_file(self) -> bool: ...

    def apply(self, piece: bytes, offset: int) -> tuple[bytes, bytes | None]:
        """Return the piece with its blanks, and if it has any, the hash of the source file's own
        bytes.
        """


# Given a file and the version that it extends, if any. None means that all of it may be stored.
Screen = Callable[[Content, Version | None], Redaction | None]


class AcquireJob(NamedTuple):
    candidates: list[Candidate]
    budget: int
    settings: Settings


class Acquired(NamedTuple):
    blobs: list[Blob]
    copies: list[Copy]
    failures: list[tuple[str, str]]
    unfinished: list[Candidate]
    bytes: int


def acquire(root: Path, db: sqlite3.Connection, job: AcquireJob, screen: Screen | None) -> Acquired:
    """Write the blobs. They count for nothing until the pass records the result in source.db."""
    candidates = job.candidates
    stalled = []
    while True:
        copier = _Copier(root, db, job, screen)
        try:
            stalls.guarded(partial(copier.look_at_all, candidates), job.settings.stall_seconds)
        except StalledError as error:
            # The rest of that folder would hang too. The other folders start again, clear of the
            # abandoned thread.
            stalled.append((printable(copier.current.path), f"{error} The rest of its folder waits too."))
            candidates = [candidate for candidate in candidates if candidate.folder != copier.current.folder]
        else:
            failures = stalled + copier.failures
            logger.debug("Acquired %d bytes of %d files; %d failed", copier.bytes, len(candidates), len(failures))
            return Acquired(copier.writer.close(), copier.copies, failures, copier.unfinished, copier.bytes)


class _Copier:
    def __init__(self, root: Path, db: sqlite3.Connection, job: AcquireJob, screen: Screen | None) -> None:
        self.root = root
        self.db = db
        self.job = job
        self.screen = screen
        # Many files make many batches, which keep every core busy. One huge file does not.
        has_huge_file = any(candidate.new_bytes > job.budget for candidate in job.candidates)
        self.writer = BlobWriter(root, db, has_spare_core=has_huge_file)
        self.exclusions = Exclusions(job.settings.exclude)
        self.disk = containers.Disk(self.exclusions.covers)
        self.detectors = detectors(job.settings.exclude)
        self.unknown_files = UnknownFiles()
        self.copies: list[Copy] = []
        self.failures: list[tuple[str, str]] = []
        self.unfinished: list[Candidate] = []
        self.bytes = 0
        self.current = job.candidates[0]
        self.advice: str | None = None  # About the current file, should it not be taken.

    def look_at_all(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            self.current = candidate
            self.advice = None
            self._look_at(candidate)

    def _look_at(self, candidate: Candidate) -> None:
        key = candidate.key
        file = self.disk.member(candidate.path, candidate.size, candidate.signature)
        try:
            magic = containers.magic(file.open)
            is_cut_zip = candidate.path.lower().endswith(".zip") and b"PK".startswith(magic[:2])
            if magic.startswith(containers.ZIP_MAGIC) or is_cut_zip:
                taken = self._take_zip(candidate, file)
            else:
                taken = self._take_file(key, candidate.path, file, magic)
        except databases.BusyError:  # Nothing is recorded, so the next pass asks again.
            if candidate.named:
                self.failures.append((key.path, "A database that is locked."))
            return
        except UnreadableError as error:
            if Path(candidate.path).exists():
                self._fail(key, str(error))
            return
        if not taken:
            self.copies.append(Copy(key, Seen(candidate.signature, self.detectors, NOT_A_TRANSCRIPT)))
            if candidate.named and candidate.size:
                self.failures.append((key.path, self.advice or NOT_A_TRANSCRIPT))

    def _fail(self, key: FileKey, error: str) -> None:
        """Record the error. No signature is stored, so the next pass tries again."""
        self.copies.append(Copy(key, Seen(None, error=error)))
        self.failures.append((str(key), error))

    def _take_zip(self, candidate: Candidate, file: Member) -> bool:
        taken = candidate.next_member > 0
        failures_before = len(self.failures)
        bytes_before = self.bytes
        nested = False
        with file.open() as bundle:
            is_excluded = partial(self.exclusions.covers_member, candidate.path)
            members = containers.members(bundle, containers.Allowance(file.size), is_excluded)
            for number, member in islice(enumerate(members), candidate.next_member, None):
                # A nested ZIP would have to be unpacked again, so the job does not end inside or
                # after one.
                nested = nested or ".zip/" in member.name.lower()
                is_spent = self.bytes - bytes_before >= self.job.budget
                if is_spent and not nested and failures_before == len(self.failures):
                    self.unfinished.append(candidate._replace(next_member=number))
                    return True
                key = candidate.key._replace(member=printable(member.name))
                try:
                    taken |= self._take_member(key, member)
                except UnreadableError as error:
                    self._fail(key, str(error))
        whole = failures_before == len(self.failures)
        if whole and not taken:
            return False
        signature = candidate.signature if whole else None
        self.copies.append(Copy(candidate.key, Seen(signature, self.detectors)))
        return True

    def _take_member(self, key: FileKey, member: Member) -> bool:
        magic = containers.magic(member.open)
        before = catalog.seen_file(self.db, key)
        # Rows are made of other members too, which this one's signature does not cover.
        if before and before.signature == member.signature and not databases.holds_rows(str(key), magic):
            return True
        return self._take_file(key, str(key), member, magic)

    def _take_file(self, key: FileKey, path: str, file: Member, magic: bytes) -> bool:
        """Store what is new in the file. Returns False if it is not a file that we keep."""
        if not databases.holds_rows(path, magic):
            is_compressed = magic.startswith((containers.ZSTD_MAGIC, containers.GZIP_MAGIC))
            return self._take(key, file, is_plain=not is_compressed)
        with databases.dump(path, file) as rows:
            if rows is None:
                return False
            if rows.tables:
                return self._take_changes(key, file, rows.tables)
            taken = self._take(key, rows.file, is_plain=False)
        if taken and rows.warning:  # It is a row in `problems`, for as long as it holds.
            self.copies.append(Copy(key, Seen(file.signature, error=rows.warning)))
        return taken

    def _take_changes(self, key: FileKey, file: Member, tables: Tables) -> bool:
        """Store the rows of a database that changed. Returns False if it never held any."""
        changes = RowChanges(self.db, key, tables, file.size, self.detectors)
        is_taken = catalog.latest_version(self.db, key) is not None
        for batch in changes.batches():
            copy = self._store_rows(key, batch)
            is_taken = is_taken or bool(copy.pieces or batch.sessions())
            self.copies.append(copy._replace(sessions=batch.sessions()))
        if is_taken:
            self.copies.append(Copy(key, Seen(file.signature), sessions=changes.restamped, check=changes.check()))
        return is_taken

    def _store_rows(self, key: FileKey, batch: Batch) -> Copy:
        """Store a batch as a new version, or at the end of the one that it extends."""
        extended = batch.extends
        size = extended.size if extended else 0

        def read(start: int) -> Iterator[bytes]:
            if extended and start < size:
                yield from blobs.read_version(self.root, self.db, extended.id, start, end=size)
            yield from skip(databases.in_blocks(batch.lines()), max(start - size, 0))

        redaction = self.screen(Content(str(key), read), extended) if self.screen else None
        unsigned = Seen(None)  # The signature follows the last batch.
        if redaction and redaction.drops_file:
            return Copy(key, unsigned)
        start, merged = self._small_end(extended) if extended else (0, [])
        pieces = self._store(cut(chain(merged, read(size)), "lines", rb"\n"), start, redaction)
        return Copy(key, unsigned, extended.id if extended else None, start, pieces)

    def _take(self, key: FileKey, file: Member, is_plain: bool, is_excerpt: bool = False) -> bool:
        def read(start: int) -> Iterator[bytes]:
            if not is_plain:
                return skip(plain_blocks(file.open, file.size), start)
            blocks = plain_blocks(file.open, file.size, start)
            # Bytes that are appended after the screen has looked wait for the next pass.
            return up_to(blocks, file.size - start) if self.screen else blocks

        content = Content(str(key), read)
        latest = catalog.latest_version(self.db, key)
        if latest and self._extend(key, file, content, latest):
            return True
        blocks = read(0)
        noted: list[bytes] = []
        source, head = identify(content.path, _noting(blocks, noted), self.job.settings.max_record_bytes)
        if not self._is_wanted(file, source, content.path, head):
            self.advice = self.advice or advice_on(head)
            return False
        if source and source.excerpt and not is_excerpt:
            lines = excerpt_of(source, head)
            excerpt = file._replace(size=len(lines), open=partial(BytesIO, lines))
            return self._take(key, excerpt, is_plain=False, is_excerpt=True)
        redaction = self.screen(content, None) if self.screen else None
        if redaction and redaction.drops_file:
            if not key.member:
                self.copies.append(Copy(key, Seen(file.signature, self.detectors, catalog.FORGOTTEN)))
            return True
        # A head that took long to find is read again, not held.
        whole = chain(noted, blocks) if len(noted) < _MOST_NOTED else read(0)
        shape = shape_of(head.data) if source and source.layout == "json" else "lines"
        pieces = self._store(cut(whole, shape, source.starts if source else None), 0, redaction)
        # What is left of a file that was blanked may look like another format.
        known = source.name if source and not redaction else None
        self.copies.append(Copy(key, Seen(file.signature), pieces=pieces, source=known))
        return True

    def _is_wanted(self, file: Member, source: Source | None, path: str, head: Head) -> bool:
        if self.current.exports_only and not downloads.is_part_of_export(source):
            return False
        if source is None or unknown.is_stand_in(source.name):
            return bool(head.data.strip()) and self.unknown_files.should_keep(path)
        return not source.beside or file.neighbours.has_near(source.beside)

    def _extend(self, key: FileKey, file: Member, content: Content, latest: Version) -> bool:
        """Store what was appended. False if the file no longer starts with the version's bytes."""
        rest = _after(content.read(0), blobs.ranges(self.db, latest.id))
        if rest is None:
            return False
        first = next(filter(None, rest), None)
        if first is None:
            self.copies.append(Copy(key, Seen(file.signature)))
            return True
        start, merged = self._small_end(latest)
        redaction = self.screen(content, latest) if self.screen else None
        pieces = self._store(cut_log(chain(merged, [first], rest)), start, redaction)
        self.copies.append(Copy(key, Seen(file.signature), latest.id, start, pieces))
        return True

    def _small_end(self, version: Version) -> tuple[int, list[bytes]]:
        """Return where to store from, and the small pieces after that, if they are many enough to
        merge.
        """
        tail = list(blobs.ranges(self.db, version.id, max(version.size - containers.BLOCK_BYTES, 0)))
        small = list(takewhile(_can_be_merged, reversed(tail)))
        small.reverse()
        if len(small) >= _MOST_SMALL_PIECES:
            stored = list(filter(None, (blobs.sound_piece(self.root, piece) for piece in small)))
            if len(stored) == len(small):
                return small[0].offset, stored
        return version.size, []

    def _store(self, pieces: Iterable[bytes], offset: int, redaction: Redaction | None) -> list[Piece]:
        stored = []
        for piece in pieces:
            original = None
            if redaction:
                piece, original = redaction.apply(piece, offset)
            stored.append(Piece(self.writer.add(piece), len(piece), original))
            offset += len(piece)
            self.bytes += len(piece)
        return stored


def _can_be_merged(piece: Range) -> bool:
    return piece.size < _SMALL_PIECE and not piece.original


def _noting(blocks: Iterator[bytes], noted: list[bytes]) -> Iterator[bytes]:
    """Pass the blocks on, and keep the first few in `noted`."""
    for block in blocks:
        if len(noted) < _MOST_NOTED:
            noted.append(block)
        yield block


def _after(blocks: Iterator[bytes], pieces: Iterable[Range]) -> Iterator[bytes] | None:
    """Return what follows `pieces` in `blocks`, or None if it does not start with them."""
    held = memoryview(b"")

    def take(size: int) -> Iterator[memoryview]:
        """Yield the next bytes where they lie. Joining them would cost more than their checksum."""
        nonlocal held
        while size:
            held = held or memoryview(next(blocks, b""))
            if not held:
                return
            part = held[:size]
            held = held[size:]
            size -= len(part)
            yield part

    if all(piece.is_copy_of(take(piece.size)) for piece in pieces):
        return chain([bytes(held)], blocks)
    return None
