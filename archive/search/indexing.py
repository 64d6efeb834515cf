"""The search stage: index the copies that were committed since the last batch."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from threadkeep.archive.search.documents import fields_of
from threadkeep.archive.search.normal import searchable
from threadkeep.archive.store import derived
from threadkeep.archive.store.derived import Connection, scalar
from threadkeep.archive.store.pages import Bodies
from threadkeep.archive.store.statements import statements

SQL = statements(__file__)
BATCH_BYTES = 48 << 20


class Indexed(NamedTuple):
    messages: int
    bytes: int
    more: bool


def owed(db: Connection) -> int:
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
    with derived.writing(generation, "search") as search, derived.reading(generation) as index:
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
