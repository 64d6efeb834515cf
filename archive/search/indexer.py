"""The search stage: index the copies that were committed since the last batch."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..store import generations
from ..store.generations import Connection, scalar
from ..store.pages import Bodies
from ..store.statements import statements
from .documents import fields_of
from .normalizer import searchable
from .vocabulary import Collector

SQL = statements(__file__)
BATCH_BYTES = 48 << 20
# Long tool output is most of an archive and adds few words. All of it is indexed, but only its start is gathered.
TOOL_VOCABULARY_CHARACTERS = 1000


class Indexed(NamedTuple):
    messages: int
    bytes: int
    more: bool


def pending(db: Connection) -> int:
    """Count the copies that are not indexed yet. `db` has search.db attached."""
    return int(scalar(db, SQL["pending"]))


def documents(index: Connection, after: int) -> Iterator[tuple[int, str, str, str]]:
    """Yield each copy after doc `after` as it is indexed: its doc, prose, thinking and tool text."""
    bodies = Bodies(index)
    for doc, page, slot, is_spill, text in index.execute(SQL["copies_after"], {"after": after}):
        if page is None:
            yield doc, searchable(text or ""), "", ""
        else:
            prose, thinking, tool = fields_of(bodies.blocks(page, slot, text), is_spill)
            yield doc, prose and searchable(prose), thinking and searchable(thinking), tool and searchable(tool)


def index_batch(generation: Path) -> Indexed:
    with generations.writing(generation, "search") as search, generations.reading(generation) as index:
        first = scalar(search, SQL["indexed_through"])
        last = first
        size = 0
        words = Collector()

        def batch() -> Iterator[tuple[int, str, str, str]]:
            nonlocal last, size
            for row in documents(index, first):
                last, prose, thinking, tool = row
                size += len(prose) + len(thinking) + len(tool)
                words.add(f"{prose} {thinking} {tool[:TOOL_VOCABULARY_CHARACTERS]}")
                yield row
                if size >= BATCH_BYTES:
                    return

        search.executemany(SQL["add"], batch())
        words.save(search)
        search.execute(SQL["advance"], {"through": last})
    return Indexed(last - first, size, size >= BATCH_BYTES)
