"""Bringing in the raw files of another archive. It needs the pipeline lock; the next pass parses them."""

import json
import logging
import sqlite3
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..acquire.exclusions import Exclusions
from ..erasure.redactor import Redaction
from ..errors import DamagedError
from ..parse.content import Content
from ..store import blobs, catalog
from ..store.catalog import FileKey, Piece
from ..store.durable_db import transaction
from ..store.statements import statements
from . import versions
from .screens import Screens
from .sides import Side
from .versions import Stored

logger = logging.getLogger(__name__)
SQL = statements(__file__)
_BATCH_BYTES = 128 << 20
_RECUT_BYTES = 1 << 20  # As far behind a version's end as a pass, too, may cut it anew.


@dataclass
class Brought:
    files: set[FileKey] = field(default_factory=set)
    bytes: int = 0
    excluded: int = 0
    unreadable: list[str] = field(default_factory=list)
    # Files that this machine reads too, and that have other content there.
    clashes: list[FileKey] = field(default_factory=list)


class _Addition(NamedTuple):
    theirs: Stored
    extended: Stored | None
    start: int
    pieces: list[Piece]


def bring_in(root: Path, source: sqlite3.Connection, side: Side, screens: Screens, exclusions: Exclusions) -> Brought:
    """Store the versions that we lack, and the ends of those that have grown there."""
    copier = _Copier(root, source, side, screens)
    ours = versions.by_file(source, partial(blobs.sound_piece, root))
    for key, theirs in versions.by_file(side.source, side.piece).items():
        our_rest, their_rest = versions.without_equals(ours.get(key, []), theirs)
        if their_rest and _is_excluded(exclusions, key):
            copier.brought.excluded += 1
        elif their_rest:
            copier.take_file(our_rest, their_rest)
    copier.commit()
    logger.info("Took %d bytes of %d files from %s", copier.brought.bytes, len(copier.brought.files), side.name)
    return copier.brought


def bring_in_places(source: sqlite3.Connection, side: Side, forgotten: set[int]) -> None:
    """Take over what git said of the working folders there, as they may not exist here."""
    values = {"forgotten": json.dumps(list(forgotten))}
    with transaction(source):
        source.executemany(SQL["add_session_place"], side.source.execute(SQL["session_places"], values))
        source.executemany(SQL["add_place"], side.source.execute(SQL["places"], values))


def _judgement_of(other: Stored) -> str:
    """Name the row of source.db's meta which says that a merge has dealt with this version of theirs."""
    return f"merged {other.number} {other.digest}"


def _is_excluded(exclusions: Exclusions, key: FileKey) -> bool:
    return exclusions.covers(key.path) or bool(key.member and exclusions.covers_member(key.path, key.member))


class _Copier:
    def __init__(self, root: Path, source: sqlite3.Connection, side: Side, screens: Screens) -> None:
        self._root = root
        self._source = source
        self._side = side
        self._screens = screens
        self.brought = Brought()
        self._begin_batch()

    def _begin_batch(self) -> None:
        self._writer = blobs.BlobWriter(self._root, self._source)
        self._additions: list[_Addition] = []
        # Versions of theirs that will have no equal here. They are noted, so that no later merge reads them again.
        self._judged: list[Stored] = []
        self._batch_bytes = 0

    def take_file(self, ours: list[Stored], theirs: list[Stored]) -> None:
        """Take these versions of one file. `ours` are those that no version of theirs equals."""
        for other in theirs:
            if catalog.noted(self._source, _judgement_of(other)):
                continue
            try:
                self._take_version(ours, other)
            except DamagedError:
                self.brought.unreadable.append(str(other.key))
                if self._side.is_shared:  # The later ones wait for it, so that they keep their order.
                    return
            if self._batch_bytes >= _BATCH_BYTES:
                self.commit()

    def _take_version(self, ours: list[Stored], other: Stored) -> None:
        own = versions.counterpart(other, ours)
        if own:
            ours.remove(own)
        if own and own.size >= other.size:
            self._judged.append(other)
            return
        extended = catalog.version(self._source, own.id) if own else None
        redactions = self._screens.redactions(Content(str(other.key), other.read), extended)
        if any(redaction.drops_file for redaction in redactions):
            self._judged.append(other)
            return
        start = _start_of_addition(own, other) if own else 0
        wanted = [piece for piece in other.pieces if piece.offset + piece.size > start]
        pieces = [self._store(other, piece, start, redactions) for piece in wanted]
        self._additions.append(_Addition(other, own, start, pieces))
        if redactions or (own and start != versions.shared_start(own, other)):
            self._judged.append(other)
        seen = catalog.seen_file(self._source, other.key)
        if own is None and ours and seen and seen.signature:
            self.brought.clashes.append(other.key)

    def _store(self, other: Stored, piece: blobs.Range, start: int, redactions: list[Redaction]) -> Piece:
        """Store what the piece has from byte `start` of its file on."""
        offset = max(piece.offset, start)
        is_whole = offset == piece.offset
        original = piece.original if is_whole else None
        held = blobs.find_piece(self._source, piece.hash)
        data = (held and blobs.sound_piece(self._root, held)) or other.bytes_of(piece)
        data = data[offset - piece.offset :]
        for redaction in redactions:
            data, unblanked_hash = redaction.apply(data, offset)
            original = original or unblanked_hash
        self._batch_bytes += len(data)
        return Piece(self._writer.add(data), len(data), original)

    def commit(self) -> None:
        """Record the batch in one transaction, once its blobs are durable."""
        written = self._writer.close()
        if self._additions or self._judged:
            with transaction(self._source):
                blobs.record_blobs(self._source, written)
                for addition in sorted(self._additions, key=lambda addition: addition.theirs.id):
                    self._record(addition)
                for other in self._judged:
                    catalog.note(self._source, _judgement_of(other), 1)
                self._screens.record_learned()
                if self._additions:
                    hashes = (piece.hash for addition in self._additions for piece in addition.pieces)
                    catalog.note_change(self._source, b"".join(hashes))
        self._begin_batch()

    def _record(self, addition: _Addition) -> None:
        theirs = addition.theirs
        extended = addition.extended
        version = extended.id if extended else self._add_version(theirs)
        self._source.execute(catalog.SQL["cut_ranges"], {"version": version, "start": addition.start})
        size = addition.start
        for piece in addition.pieces:
            self._source.execute(catalog.SQL["add_range"], piece._asdict() | {"version": version, "offset": size})
            size += piece.size
        self._source.execute(catalog.SQL["resize"], {"version": version, "size": size, "now": theirs.acquired_at})
        if self._side.is_shared and (extended is None or received_from(self._source, version, extended.size)):
            catalog.note(self._source, f"received {version}", f"{size} {Path(self._side.name).name}")
        self.brought.files.add(theirs.key)
        self.brought.bytes += size - (extended.size if extended else 0)

    def _add_version(self, theirs: Stored) -> int:
        key = theirs.key
        seen = catalog.seen_file(self._source, key) or catalog.Seen(None)
        (file,) = self._source.execute(catalog.SQL["see_file"], key._asdict() | seen._asdict()).fetchone()
        (version,) = self._source.execute(SQL["add_version"], {"file": file, "number": theirs.number}).fetchone()
        return int(version)


def received_from(source: sqlite3.Connection, version: int, size: int) -> str | None:
    """Name the part of a shared folder that all of this version came from, if it did."""
    noted_size, _, part = (catalog.noted(source, f"received {version}") or "").partition(" ")
    return part if noted_size == str(size) else None


def _start_of_addition(ours: Stored, theirs: Stored) -> int:
    """Choose where their pieces take over. If both are cut alike from there, later merges need compare no bytes."""
    start = versions.shared_start(ours, theirs)
    if start == ours.size or ours.size - start > _RECUT_BYTES:
        return ours.size
    # They differ where either side has blanked something, and then ours must stay as they are.
    is_same = ours.between(start, ours.size) == theirs.between(start, ours.size)
    return start if is_same else ours.size
