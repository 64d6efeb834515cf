"""Keeping forgotten sessions out of new bytes, before any of them is written."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..parse import cursors
from ..parse.content import Content
from ..store import durable_db, generations, tombstones
from ..store.catalog import Version
from ..store.generations import Connection
from .redactor import Redaction, redaction_of
from .traces import Traces


class Screen:
    def __init__(self, known: Traces, receipts: Connection, cap: int) -> None:
        self._known = known
        self._receipts = receipts
        self._cap = cap

    def __call__(self, content: Content, extended: Version | None) -> Redaction | None:
        if extended is None:
            presumed = any(name.decode() in content.path for name in self._known.names)
            return redaction_of(self._known, content, self._cap, presumed=presumed)
        cursor = cursors.cursor(self._receipts, extended)
        redaction = redaction_of(self._known, content, self._cap, cursor=cursor)
        if redaction is None:
            return None
        # A record that began in the stored bytes is left whole, so that the end of the pass finds it and removes it.
        return redaction._replace(blanks=[(start, end) for start, end in redaction.blanks if start >= extended.size])


@contextmanager
def screening(root: Path, source: sqlite3.Connection, generation: Path, cap: int) -> Iterator[Screen]:
    """Open a screen for new files. The markers that it learns are recorded as it closes."""
    with ExitStack() as stack:
        receipts = stack.enter_context(generations.reading(generation))
        # While a new generation is being built, the current one says what the archive keeps.
        current = generations.pointed_at(root, "current")
        is_rebuilding = current is not None and current != generation and not generations.fault_of(current)
        index = stack.enter_context(generations.reading(current)) if current and is_rebuilding else receipts
        known = Traces(tombstones.load(root, met_later=True), source, index)
        yield Screen(known, receipts, cap)
    if known.learned.messages or known.learned.parts:
        with durable_db.transaction(source):
            tombstones.add(source, known.learned, met_later=True)
