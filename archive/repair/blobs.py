"""Bringing back the pieces of a missing or corrupt blob, from whatever still has bytes with their hashes."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ...schemas.admin import Healed
from ..acquire import containers, databases
from ..acquire.exclusions import Exclusions
from ..config import load_settings
from ..errors import ThreadkeepError, UnreadableError
from ..parse.heads import portable
from ..store import blobs, compaction
from ..store.durable_db import transaction
from ..store.statements import statements
from . import strays
from .backup_manifest import backup_folders, catalog_of, piece_reader
from .soundness import is_whole

SQL = statements(__file__)


class _Stretch(NamedTuple):
    offset: int
    size: int


def heal(root: Path, db: sqlite3.Connection, also: Sequence[Path] = (), give_up: bool = False) -> Healed:
    """Mend the damaged blobs. It needs the pipeline lock.

    `also` names more places to look. `give_up` puts blank lines where bytes stay lost.
    """
    damaged = [blob for blob in blobs.all_blobs(db) if not is_whole(root, db, blob)]
    if not damaged:
        return Healed(blobs=0, lost=[])
    pieces = (piece for blob in damaged for piece in blobs.live_pieces(db, blob))
    lost = {piece.hash: piece for piece in pieces if blobs.sound_piece(root, piece) is None}
    writer = blobs.BlobWriter(root, None)
    for data in _candidates(root, db, lost, also):
        if lost.pop(sha256(data).digest(), None):
            writer.add(data)
    files = sorted({path for digest in lost for path, _ in db.execute(SQL["uses"], {"hash": digest})})
    blanks = []
    if give_up:
        blanks = [{"blank": writer.add(b"\n" * piece.size), "lost": digest} for digest, piece in lost.items()]
    written = writer.close()
    with transaction(db):
        blobs.record_blobs(db, written)
        db.executemany(SQL["stand_in"], blanks)
    compaction.repack(root, db, damaged)
    left = set(blobs.all_blobs(db))
    return Healed(blobs=sum(blob not in left or is_whole(root, db, blob) for blob in damaged), lost=files)


def take_back(root: Path, db: sqlite3.Connection, folder: Path) -> bool:
    """Put back the pieces that were given up for lost and that this backup has. True if there were any."""
    writer = blobs.BlobWriter(root, db)
    read_piece = piece_reader(folder)
    swaps = []
    with catalog_of(folder) as theirs:
        for version, offset, size, digest in db.execute(SQL["maybe_given_up"]).fetchall():
            if digest != sha256(b"\n" * size).digest():
                continue
            place = {"version": version, "offset": offset}
            row = theirs.execute(SQL["piece_at"], place | {"size": size}).fetchone()
            data = read_piece(blobs.Range(*row)) if row else None
            if data and not data.isspace():
                swaps.append(place | {"hash": writer.add(data)})
    written = writer.close()
    with transaction(db):
        blobs.record_blobs(db, written)
        db.executemany(SQL["put_back"], swaps)
    return bool(swaps)


def _candidates(
    root: Path, db: sqlite3.Connection, lost: dict[bytes, blobs.Range], also: Sequence[Path]
) -> Iterator[bytes]:
    """Yield bytes that may be lost pieces. The caller takes from `lost` as it finds them."""
    yield from strays.pieces(root, db)
    for folder in [*backup_folders(db), *also]:
        read_piece = piece_reader(folder)
        for piece in list(lost.values()):
            with suppress(OSError):
                yield read_piece(piece) or b""
        # The archive may have packed the piece into another blob since that backup.
        with suppress(ThreadkeepError, OSError, sqlite3.Error), catalog_of(folder) as theirs:
            for found in filter(None, [blobs.find_piece(theirs, digest) for digest in lost]):
                yield read_piece(found) or b""
    # A file that was moved or compressed keeps its name, and its bytes keep their offsets.
    stretches: dict[str, set[_Stretch]] = defaultdict(set)
    for digest, piece in lost.items():
        for path, offset in db.execute(SQL["uses"], {"hash": digest}):
            stretches[portable(path).name].add(_Stretch(offset, piece.size))
    known = [path for path, whole in db.execute(SQL["files"]) if portable(whole).name in stretches]
    named = [str(file) for path in also for file in (path, *path.rglob("*"))]
    everywhere = set().union(*stretches.values())
    exclusions = Exclusions(load_settings(root).exclude)
    for path in dict.fromkeys(known + named):
        if lost and not exclusions.covers(path) and os.path.isfile(path):
            with suppress(UnreadableError):
                for name, file in files_in(path, exclusions):
                    wanted = stretches.get(portable(name).name, None if path in known else everywhere)
                    if wanted:
                        yield from _read_stretches(containers.plain_blocks(file.open, file.size), wanted)


def files_in(path: str, exclusions: Exclusions) -> Iterator[tuple[str, containers.Member]]:
    """Yield the file, or each file in a ZIP, as acquire would read it."""
    file = containers.Disk(exclusions.covers).member(path, os.path.getsize(path))
    if not containers.magic(file.open).startswith(containers.ZIP_MAGIC):
        yield from _as_stored(path, file)
        return
    with file.open() as bundle:
        for member in containers.members(
            bundle, containers.Allowance(file.size), partial(exclusions.covers_member, path)
        ):
            yield from _as_stored(f"{path}/{member.name}", member)


def _as_stored(path: str, file: containers.Member) -> Iterator[tuple[str, containers.Member]]:
    if not databases.holds_rows(path, containers.magic(file.open)):
        yield path, file
        return
    with databases.dump(path, file) as rows:
        if rows:
            yield path, rows.file


def _read_stretches(blocks: Iterator[bytes], stretches: Iterable[_Stretch]) -> Iterator[bytes]:
    held = b""
    start = 0
    for offset, size in sorted(stretches):
        while start + len(held) < offset + size:
            block = next(blocks, b"")
            if not block:
                break
            passed = min(offset - start, len(held))
            held = held[passed:] + block
            start += passed
        yield held[offset - start : offset - start + size]
