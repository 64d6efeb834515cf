"""Taking copies out of the search index, with every word that only they had."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, islice

from ..store.generations import Connection, scalar
from ..store.statements import ddl, statements
from . import indexer

SQL = statements(__file__)
_MOST_REMOVED = 0.05  # Of the copies. Removing one costs twenty times as much as indexing it.
_FEW = 1000


def remove(search: Connection, index: Connection, docs: list[int]) -> None:
    """Remove these docs, which `index` must still hold. If they are many, the search index starts again."""
    through = scalar(search, indexer.SQL["indexed_through"])
    indexed = [doc for doc in docs if doc <= through]
    if len(indexed) > max(through * _MOST_REMOVED, _FEW):
        for (table,) in search.execute(SQL["tables"]).fetchall():
            search.execute(f'DROP TABLE "{table}"')
        search.execute(ddl("search"))
        return
    words = set()
    search.execute(SQL["leave_no_trace"])
    for document in _documents(index, indexed):
        search.execute(SQL["remove"], document)
        _, *texts = document
        words.update(re.findall(rb"[a-z0-9]+", b" ".join(texts).lower()))
    search.execute(SQL["as_usual"])
    search.execute(SQL["remove_words"], {"words": json.dumps([word.decode() for word in words])}).fetchall()
    # The docs that follow the last one that stays will be given out again.
    last_kept = scalar(index, SQL["last_kept"], {"docs": json.dumps(docs)}) or 0
    search.execute(indexer.SQL["advance"], {"through": min(through, last_kept)})


def _documents(index: Connection, docs: list[int]) -> Iterator[indexer.Document]:
    """Read these docs, which are sorted, a run of neighbours at a time."""
    for _, numbered in groupby(enumerate(docs), key=lambda pair: pair[1] - pair[0]):
        run = [doc for _, doc in numbered]
        yield from islice(indexer.documents(index, run[0] - 1), len(run))
