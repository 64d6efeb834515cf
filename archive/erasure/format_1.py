"""Learning the messages of sessions that were forgotten in format 1, which marked only the session itself.

Without them, a later fork would bring the forgotten text back. They are read once, from the tools' own files.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...schemas import records as r
from ..acquire import containers
from ..acquire.exclusions import Exclusions
from ..config import load_settings
from ..errors import UnreadableError
from ..ids import identity
from ..parse.content import Content, frames, skip
from ..parse.framing import Framer
from ..parse.heads import identify, portable
from ..parse.records import parse_record
from ..repair.blobs import files_in
from ..sources.contract import Record
from ..store import catalog, durable_db, tombstones
from ..store.statements import statements
from .redactor import LEAST_CAP

SQL = statements(__file__)
_DONE = "format_1_messages_learned"


def learn_messages(root: Path, source: sqlite3.Connection) -> None:
    """Mark the messages for bytes that are not stored yet. `cleanup` unmarks those that a kept fork has too."""
    if catalog.noted(source, _DONE):
        return
    markers = tombstones.load(root)
    learned = tombstones.Tombstones()
    if markers.sessions and not markers.messages:
        settings = load_settings(root)
        exclusions = Exclusions(settings.exclude)
        cap = max(settings.max_record_bytes, LEAST_CAP)
        for (path,) in source.execute(SQL["files_not_kept_whole"]).fetchall():
            if not os.path.isfile(path) or exclusions.covers(path):
                continue
            with suppress(UnreadableError):
                for name, file in files_in(path, exclusions):
                    learned.messages.update(_forgotten_messages(markers, _content(name, file), cap))
    with durable_db.transaction(source):
        tombstones.add(source, learned, met_later=True)
        catalog.note(source, _DONE, 1)


def _content(name: str, file: containers.Member) -> Content:
    return Content(name, lambda offset: skip(containers.plain_blocks(file.open, file.size), offset))


def _forgotten_messages(markers: tombstones.Tombstones, content: Content, cap: int) -> Iterator[tuple[int, int]]:
    """Yield the id of each forgotten message in the file, with that of its session."""
    source, _ = identify(content.path, content.read(0), cap)
    if source is None:
        return
    state = source.state()
    path = portable(content.path)
    for start, _, data in frames(content, source, Framer(cap), 0):
        if not isinstance(data, bytes):
            continue
        for _, items in parse_record(source, Record(data, start, path), state):
            found = markers.sort(source.origin, items, None)
            if not found.session or found.inherited:
                continue
            for item in found.going:
                if isinstance(item, r.Message):
                    yield identity(found.origin, "message", item.key), found.session
