"""Keeping what any side forgot out of the bytes that a merge brings, before they are written."""

import sqlite3

from ..erasure.redactor import Redaction
from ..erasure.screen import Screen
from ..erasure.traces import Traces
from ..parse.content import Content
from ..store import tombstones
from ..store.catalog import Version
from ..store.generations import Connection
from .markers import Markers

_STORED = 1 << 62  # Stands for the id of a version that is stored, though not by us.


class Screens:
    """Judges one side's files.

    Sessions that the side does not know to be forgotten are kept out as from any new file. For those that it forgot
    itself, its files are judged as stored ones, so that a fork keeps what it was left there.
    """

    def __init__(
        self, joined: Markers, theirs: Markers, source: sqlite3.Connection, index: Connection, cap: int
    ) -> None:
        self._source = source
        self._screens: list[tuple[Screen, int | None]] = []
        self._learned: list[tombstones.Tombstones] = []
        known_there = set(theirs.forgotten_at)
        for sessions, version in ((joined.forgotten_at.keys() - known_there, None), (known_there, _STORED)):
            if not sessions:
                continue
            markers = joined.as_tombstones(sessions)
            if version is None:
                markers.messages |= {marker: owner for marker, owner in joined.met_later.items() if owner in sessions}
            known = Traces(markers, source, index)
            known.names = {name.encode() for session, name in joined.names.items() if session in sessions}
            self._screens.append((Screen(known, index, cap), version))
            self._learned.append(known.learned)

    def redactions(self, content: Content, extended: Version | None) -> list[Redaction]:
        """Decide what of a file must not be stored. `extended` is the version of ours that it adds to."""
        found = []
        for screen, version in self._screens:
            redaction = screen(content._replace(version=version), extended)
            if redaction and redaction.drops_file:
                return [redaction]
            if redaction:
                found.append(redaction)
                content = redaction.applied_to(content)
        return found

    def record_learned(self) -> None:
        """Store the markers that the files have shown, inside the caller's transaction."""
        for learned in self._learned:
            tombstones.add(self._source, learned, met_later=True)
