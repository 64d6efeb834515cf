"""Taking forgotten sessions out of the raw bytes.

A version that is theirs alone is dropped. In a shared one their records become spaces, so no offset moves.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive.care import spans
from threadkeep.archive.care.attribution import Reading
from threadkeep.archive.care.spans import Span
from threadkeep.archive.home import load_settings
from threadkeep.archive.parse.chunks import text_from
from threadkeep.archive.parse.framing import SNIFF_BYTES, encoding_of, take
from threadkeep.archive.store import blobs, catalog
from threadkeep.archive.store.catalog import Version
from threadkeep.archive.store.derived import Connection
from threadkeep.archive.store.durable import transaction
from threadkeep.archive.store.markers import Markers
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
_END = 1 << 62


class Verdict(NamedTuple):
    drop: bool
    choices: list[list[Span]]  # What to blank, the most thorough first.
    survivors: bytes  # A digest of everything else that the version gives, which must stay as it is.


class Scrubber:
    def __init__(self, root: Path, source: sqlite3.Connection, index: Connection, forgotten: Markers) -> None:
        self.root, self.db, self.index, self.forgotten = root, source, index, forgotten
        self.cap = load_settings(root).max_record_bytes
        self.names = {name.encode() for session, name in source.execute(SQL["names"]) if session in forgotten.sessions}

    def verdicts(self, holding: set[int], named: set[int]) -> Iterator[tuple[Version, Verdict]]:
        """A `named` version is theirs unless it shows otherwise, and so are the other versions of a file that is."""
        todo, done = [(version, version in named) for version in sorted(holding | named)], set()
        while todo:
            version_id, presumed = todo.pop()
            if version_id in done or not self.db.execute(SQL["exists"], (version_id,)).fetchone():
                continue
            done.add(version_id)
            version = catalog.version(self.db, version_id)
            verdict = self._judge(self._read(version), presumed)
            if verdict.drop:
                todo += [(sibling, True) for (sibling,) in self.db.execute(SQL["siblings"], (version_id,))]
            if verdict.drop or verdict.choices:
                yield version, verdict

    @staticmethod
    def _judge(reading: Reading, presumed: bool) -> Verdict:
        survivors, until = reading.survivors.digest(), reading.inherited_until
        if not reading.shared and ((reading.theirs and not reading.unread) or (presumed and not reading.theirs)):
            if not until and not reading.titles:
                return Verdict(True, [], survivors)
            if reading.theirs and not reading.in_array:
                return Verdict(False, [list(spans.all_but([(0, until), *reading.titles], _END))], survivors)
        # A parser carries state, so a fork's history is kept from the file's start.
        own = reading.own_records(until)
        mentions = [span for span in reading.mentions if span[0] >= until and reading.theirs and not reading.in_array]
        # The last resort keeps what a fork in the same file repeats, and all before that.
        choices = [
            own + reading.parts + mentions,
            own + reading.parts,
            own,
            reading.own_records(reading.repeated_until),
        ]
        distinct = [choice for n, choice in enumerate(choices) if choice not in choices[:n]]
        return Verdict(False, distinct if distinct[0] or reading.has_unwanted else [], survivors)

    def _read(self, version: Version) -> Reading:
        return Reading(self.forgotten, self.index, set(self.names)).of(self.root, self.db, version, self.cap)

    def apply(self, version: Version, verdict: Verdict) -> None:
        if verdict.drop:
            with transaction(self.db):
                self.db.execute(SQL["drop_ranges"], (version.id,))
                (file,) = self.db.execute(SQL["drop_version"], (version.id,)).fetchone()
                self.db.execute(SQL["drop_member"], (file,))
            return
        for choice in verdict.choices:
            with transaction(self.db):
                self._blank(version, choice)
                after = self._read(version)
                if after.survivors.digest() == verdict.survivors:
                    self.db.execute(SQL["flag"], (after.has_unwanted, version.id))
                    return
                self.db.rollback()  # Another session would have lost something.
        self.db.execute(SQL["flag"], (True, version.id))

    def _blank(self, version: Version, wanted: list[Span]) -> None:
        first, space = take(blobs.read_version(self.root, self.db, version.id), SNIFF_BYTES), b" "
        if encoding := encoding_of(first):
            encoding, mark = spans.exact_encoding(first, encoding)
            wanted = spans.as_stored(wanted, text_from(self.root, self.db, version, 0), encoding, mark)
            space = " ".encode(encoding)
        wanted, writer, swaps = spans.merged(wanted), blobs.BlobWriter(self.root, self.db), []
        pieces = list(blobs.ranges(self.db, version.id))
        for piece, data in zip(pieces, blobs.read_pieces(self.root, pieces), strict=True):
            if (blanked := spans.blanked(data, piece.offset, wanted, space)) != data:
                swaps.append(piece._asdict() | {"version": version.id, "blanked": writer.add(blanked)})
        blobs.record_blobs(self.db, writer.close())
        self.db.executemany(SQL["swap_piece"], swaps)
