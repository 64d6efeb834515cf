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

SQL = statements(__file__)
BATCH_BYTES = 48 << 20


class Indexed(NamedTuple):
    messages: int
    bytes: int
    more: bool


def pending(db: Connection) -> int:
    """`db` has search.db attached."""
    return int(scalar(db, SQL["owed"]))


def documents(index: Connection, after: int) -> Iterator[tuple[int, str, str, str]]:
    """Each copy after doc `after`, as it is indexed."""
    bodies = Bodies(index)
    for doc, page, slot, is_spill, text in index.execute(SQL["copies_after"], (after,)):
        prose, thinking, tool = (
            (text or "", "", "") if page is None else fields_of(bodies.blocks(page, slot, text), is_spill)
        )
        yield doc, prose and searchable(prose), thinking and searchable(thinking), tool and searchable(tool)


def index_batch(generation: Path) -> Indexed:
    with generations.writing(generation, "search") as search, generations.reading(generation) as index:
        first = last = scalar(search, SQL["indexed_through"])
        size = 0

        def batch() -> Iterator[tuple[int, str, str, str]]:
            nonlocal last, size
            for row in documents(index, first):
                last, size = row[0], size + len(row[1]) + len(row[2]) + len(row[3])
                yield row
                if size >= BATCH_BYTES:
                    return

        search.executemany(SQL["add"], batch())
        search.execute(SQL["advance"], (last,))
    return Indexed(last - first, size, size >= BATCH_BYTES)
