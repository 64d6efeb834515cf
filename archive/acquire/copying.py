"""The acquire stage: copy what is new in each file into blobs."""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive import sources
from threadkeep.archive.acquire import containers, databases
from threadkeep.archive.acquire.containers import Member, plain_blocks
from threadkeep.archive.acquire.cutting import cut
from threadkeep.archive.acquire.discover import Candidate, detectors, printable
from threadkeep.archive.errors import UnreadableError
from threadkeep.archive.parse.framing import shape_of
from threadkeep.archive.parse.heads import identify
from threadkeep.archive.store import blobs, catalog, durable
from threadkeep.archive.store.blobs import Blob, BlobWriter, Range
from threadkeep.archive.store.catalog import Copy, FileKey, Seen, Version

NOT_A_TRANSCRIPT = "Not a transcript or an export that Threadkeep knows."
SPOT_CHECK_ABOVE = 64 << 20
# A watcher appends a line at a time. After this many small pieces they are stored again as one.
_MOST_SMALL_PIECES, _SMALL_PIECE = 32, 256 << 10
_MOST_NOTED = 4


class AcquireJob(NamedTuple):
    candidates: list[Candidate]
    budget: int
    max_record_bytes: int


class Acquired(NamedTuple):
    blobs: list[Blob]
    copies: list[Copy]
    failures: list[tuple[str, str]]
    unfinished: list[Candidate]
    bytes: int


def acquire(root: Path, job: AcquireJob) -> Acquired:
    """Write the blobs. They count for nothing until the pass records the result in source.db."""
    with durable.connect(root, "source") as db:
        copier = _Copier(root, db, job)
        for candidate in job.candidates:
            copier.look_at(candidate)
        return Acquired(copier.writer.close(), copier.copies, copier.failures, copier.unfinished, copier.bytes)


class _Copier:
    def __init__(self, root: Path, db: sqlite3.Connection, job: AcquireJob) -> None:
        self.root, self.db, self.job = root, db, job
        self.writer, self.folders, self.detectors = BlobWriter(root, db), containers.Folders(), detectors()
        self.copies: list[Copy] = []
        self.failures: list[tuple[str, str]] = []
        self.unfinished: list[Candidate] = []
        self.bytes = 0
        self.advice: str | None = None  # About the file being looked at, should it not be taken.

    def look_at(self, candidate: Candidate) -> None:
        path, key, self.advice = candidate.path, candidate.key, None
        file = Member("", candidate.signature, candidate.size, opener(path), partial(self.folders.near, path))
        try:
            magic = containers.magic(file.open)
            if magic.startswith(containers.ZIP_MAGIC) or (
                path.lower().endswith(".zip") and b"PK".startswith(magic[:2])
            ):
                taken = self._take_zip(candidate, file)
            elif databases.holds_rows(path, magic):
                rows = databases.as_text(self.root, path, file)
                taken = rows is not None and self._take(key, rows)
            else:
                may_seek = candidate.may_spot_check and not magic.startswith(
                    (containers.ZSTD_MAGIC, containers.GZIP_MAGIC)
                )
                taken = self._take(key, file, may_seek)
        except UnreadableError as error:
            if Path(path).exists():
                self._fail(key, str(error))
            return
        if not taken:
            self.copies.append(Copy(key, Seen(candidate.signature, False, self.detectors, NOT_A_TRANSCRIPT)))
            if candidate.named and candidate.size:
                self.failures.append((key.path, self.advice or NOT_A_TRANSCRIPT))

    def _fail(self, key: FileKey, error: str) -> None:
        """With no signature stored, the next pass tries again."""
        self.copies.append(Copy(key, Seen(None, error=error)))
        self.failures.append((str(key), error))

    def _take_zip(self, candidate: Candidate, file: Member) -> bool:
        taken, failures, bytes_before = candidate.next_member > 0, len(self.failures), self.bytes
        nested = False
        with file.open() as bundle:
            members = containers.members(self.root, bundle, containers.Allowance(file.size))
            for number, member in islice(enumerate(members), candidate.next_member, None):
                # A nested ZIP would have to be unpacked again, so the job does not end inside or after one.
                nested = nested or ".zip/" in member.name.lower()
                if self.bytes - bytes_before >= self.job.budget and not nested and failures == len(self.failures):
                    self.unfinished.append(candidate._replace(next_member=number))
                    return True
                key = candidate.key._replace(member=printable(member.name))
                try:
                    taken |= catalog.seen_file(self.db, key).signature == member.signature or self._take(key, member)
                except UnreadableError as error:
                    self._fail(key, str(error))
        whole = failures == len(self.failures)
        if taken or not whole:
            self.copies.append(Copy(candidate.key, Seen(candidate.signature if whole else None, False, self.detectors)))
        return taken or not whole

    def _take(self, key: FileKey, file: Member, may_spot_check: bool = False) -> bool:
        """False if the file is none of our business."""
        latest = catalog.latest_version(self.db, key)
        if latest and self._extend(key, file, latest, may_spot_check):
            return True
        blocks, read = plain_blocks(file.open, file.size), list[bytes]()
        source, head = identify(str(key), _noting(blocks, read), self.job.max_record_bytes)
        if source is None or (source.beside and not file.has_neighbour(source.beside)):
            self.advice = self.advice or sources.advice(head)
            return False
        # A head that took long to find is read again, not held.
        content = chain(read, blocks) if len(read) < _MOST_NOTED else plain_blocks(file.open, file.size)
        shape = shape_of(head.data) if source.layout == "json" else "lines"
        self.copies.append(Copy(key, Seen(file.signature), pieces=self._store(cut(content, shape, source.starts))))
        return True

    def _extend(self, key: FileKey, file: Member, latest: Version, may_spot_check: bool) -> bool:
        """Store what was appended. False if the file no longer starts with the version's bytes."""
        spot_check = may_spot_check and SPOT_CHECK_ABOVE < latest.size < file.size
        tail = list(blobs.ranges(self.db, latest.id, max(latest.size - containers.BLOCK_BYTES, 0)))
        if spot_check:
            first = islice(blobs.ranges(self.db, latest.id), 1)
            same_start = _after(plain_blocks(file.open, file.size), first) is not None
            rest = _after(plain_blocks(file.open, file.size, tail[0].offset), tail) if same_start else None
        else:
            rest = _after(plain_blocks(file.open, file.size), blobs.ranges(self.db, latest.id))
        if rest is None:
            return False
        small = list(takewhile(lambda piece: piece.size < _SMALL_PIECE and not piece.original, reversed(tail)))[::-1]
        again = small if len(small) >= _MOST_SMALL_PIECES and file.size > latest.size else []
        stored = [data for piece in again if (data := blobs.sound_piece(self.root, piece))]
        if len(stored) < len(again):
            again, stored = [], []
        pieces = self._store(cut(chain(stored, rest), "lines"))
        start = again[0].offset if again else latest.size
        self.copies.append(Copy(key, Seen(file.signature, spot_check), latest.id, start, pieces))
        return True

    def _store(self, pieces: Iterable[bytes]) -> list[tuple[bytes, int]]:
        stored = [(self.writer.add(piece), len(piece)) for piece in pieces]
        self.bytes += sum(size for _, size in stored)
        return stored


def opener(path: str) -> containers.Opener:
    return lambda: Path(path).open("rb")


def _noting(blocks: Iterator[bytes], noted: list[bytes]) -> Iterator[bytes]:
    for block in blocks:
        if len(noted) < _MOST_NOTED:
            noted.append(block)
        yield block


def _after(blocks: Iterator[bytes], pieces: Iterable[Range]) -> Iterator[bytes] | None:
    """What follows `pieces` in `blocks`, or None if it does not start with them."""
    held, at = b"", 0
    for piece in pieces:
        while len(held) - at < piece.size and (block := next(blocks, b"")):
            held, at = held[at:] + block, 0
        if sha256(memoryview(held)[at : at + piece.size]).digest() != (piece.original or piece.hash):
            return None
        at += piece.size
    return chain([held[at:]], blocks)
