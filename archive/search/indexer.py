"""The search stage: index the copies that were committed since the last batch."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..normalizer import SEPARATORS_TO_SPACES, searchable_bytes
from ..store import generations
from ..store.generations import Connection, scalar
from ..store.pages import Bodies
from ..store.statements import statements
from .documents import fields_of
from .postings import Postings
from .vocabulary import MAX_WORD

SQL = statements(__file__)
BATCH_BYTES = 48 << 20
_RUN_BYTES = 1 << 20
_RUN_COPIES = 1000
# Long tool output is most of an archive and adds few words. All of it is indexed, but only its start is gathered.
TOOL_VOCABULARY_BYTES = 1000
MAX_IDENTIFIER = 80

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
    bodies = Bodies(index)
    for doc, page, slot, is_spill, text in index.execute(SQL["copies_after"], {"after": after}):
        if page is None:
            yield doc, searchable_bytes(text or ""), b"", b""
        else:
            prose, thinking, tool = fields_of(bodies.blocks(page, slot, text), is_spill)
            yield (
                doc,
                searchable_bytes(prose) if prose else b"",
                searchable_bytes(thinking) if thinking else b"",
                searchable_bytes(tool) if tool else b"",
            )


def index_batch(generation: Path) -> Indexed:
    with generations.writing(generation, "search") as search, generations.reading(generation) as index:
        first = scalar(search, SQL["indexed_through"])
        last = first
        size = 0
        words = Collector()
        remaining = documents(index, first)
        # Each step takes a run of documents at a time, and so stays in the processor's caches.
        while size < BATCH_BYTES:
            run, run_size = _next_run(remaining, BATCH_BYTES - size)
            if not run:
                break
            search.executemany(SQL["add"], run)
            words.add(
                text for _, prose, thinking, tool in run for text in (prose, thinking, tool[:TOOL_VOCABULARY_BYTES])
            )
            last, *_ = run[-1]
            size += run_size
        words.save(search)
        search.execute(SQL["advance"], {"through": last})
    return Indexed(last - first, size, size >= BATCH_BYTES)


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


class Collector:
    """Gathers the distinct words of a batch."""

    def __init__(self) -> None:
        self._words: set[bytes] = set()

    def add(self, texts: Iterable[bytes]) -> None:
        for text in set(texts):
            self._words.update(text.translate(SEPARATORS_TO_SPACES).split())

    def save(self, search: Connection) -> None:
        plain = set()
        identifiers = []
        for word in self._words:
            if not (word.islower() or word.istitle() or word.isupper() or word.isdigit()):
                identifiers.append(word)
            elif word.isalpha():
                plain.add(word.lower())
        search.execute(SQL["add_plain_words"], {"words": _as_json(plain, MAX_WORD)})
        search.execute(SQL["add_identifiers"], {"names": _as_json(identifiers, MAX_IDENTIFIER)})


def _as_json(words: Sequence[bytes] | set[bytes], longest: int) -> str:
    return json.dumps([word.decode() for word in sorted(words) if len(word) <= longest])
