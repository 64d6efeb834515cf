"""The search stage: index the copies that were committed since the last batch."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..normalizer import SEPARATORS_TO_SPACES, searchable_bytes
from ..store import generations
from ..store.generations import Connection, scalar
from ..store.statements import statements
from .collector import Collector
from .documents import Documents
from .postings import Postings

SQL = statements(__file__)
BATCH_BYTES = 48 << 20
_RUN_BYTES = 256 << 10
_RUN_COPIES = 1000
# Long tool output is most of an archive and adds few words. All of it is indexed, but only its start is gathered.
TOOL_VOCABULARY_BYTES = 1000
_WORD_BYTES = bytes(byte for byte in range(256) if SEPARATORS_TO_SPACES[byte] != ord(" "))

Document = tuple[int, bytes, bytes, bytes]


class Indexed(NamedTuple):
    messages: int
    bytes: int
    more: bool


def pending(db: Connection) -> int:
    """Count the copies that are not indexed yet. `db` has search.db attached."""
    return Postings(db, None).unindexed()


def documents(index: Connection, after: int) -> Iterator[Document]:
    """Yield each copy after doc `after` as it is indexed: its doc, prose, thinking and tool text."""
    stored = Documents(index)
    for doc, page, slot, is_spill, text in index.execute(SQL["copies_after"], {"after": after}):
        prose, thinking, tool = stored.texts(page, slot, text, is_spill)
        yield (
            doc,
            prose and searchable_bytes(prose),
            thinking and searchable_bytes(thinking),
            tool and searchable_bytes(tool),
        )


def index_batch(generation: Path) -> Indexed:
    with generations.writing(generation, "search") as search, generations.reading(generation) as index:
        index.execute(SQL["small_cache"])
        last = scalar(search, SQL["indexed_through"])
        count = 0
        size = 0
        words = Collector()
        remaining = documents(index, last)
        # Each step takes a run of documents at a time, and so stays in the processor's caches.
        while size < BATCH_BYTES:
            run, run_size = _next_run(remaining, BATCH_BYTES - size)
            if not run:
                break
            search.executemany(SQL["add"], run)
            words.add([text for _, prose, thinking, tool in run for text in (prose, thinking, _start_of(tool)) if text])
            last, *_ = run[-1]
            count += len(run)
            size += run_size
        words.save(search)
        search.execute(SQL["advance"], {"through": last, "docs": count})
    return Indexed(count, size, size >= BATCH_BYTES)


def _start_of(tool_text: bytes) -> bytes:
    """Cut between words. Half a word is in no document, so `forget` would never take it out of the vocabulary."""
    if len(tool_text) <= TOOL_VOCABULARY_BYTES:
        return tool_text
    return tool_text[:TOOL_VOCABULARY_BYTES].rstrip(_WORD_BYTES)


def _next_run(remaining: Iterator[Document], room: int) -> tuple[list[Document], int]:
    """Take the next few documents. Returns them, and their size."""
    run = []
    size = 0
    for document in islice(remaining, _RUN_COPIES):
        _, prose, thinking, tool = document
        run.append(document)
        size += len(prose) + len(thinking) + len(tool)
        if size >= min(room, _RUN_BYTES):
            break
    return run, size
