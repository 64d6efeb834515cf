"""Taking copies out of the search index, with every word that only they had."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, islice

from ..store.generations import Connection, scalar
from ..store.statements import ddl, statements
from . import indexer

SQL = statements(__file__)
_MOST_REMOVED = 0.007  # Of the copies. Removing one costs about 150 times as much as indexing it.
_FEW = 300


def are_many(index: Connection, docs: list[int]) -> bool:
    """Whether indexing all the others anew is quicker than removing these."""
    return len(docs) > _FEW and len(docs) > scalar(index, SQL["count_copies"]) * _MOST_REMOVED


def remove(search: Connection, index: Connection, docs: list[int]) -> None:
    """Remove these docs, which `index` must still hold. If they are many, the search index starts again."""
    if are_many(index, docs):
        for (table,) in search.execute(SQL["tables"]).fetchall():
            search.execute(f'DROP TABLE "{table}"')
        search.execute(ddl("search"))
        return
    # FTS5 would corrupt its index if it were told to remove a doc that it lacks.
    indexed = [doc for (doc,) in search.execute(SQL["indexed"], {"docs": json.dumps(docs)})]
    words = set()
    search.execute(SQL["leave_no_trace"]).fetchall()
    for document in _documents(index, indexed):
        search.execute(SQL["remove"], document)
        _, *texts = document
        words.update(re.findall(rb"[a-z0-9]+", b" ".join(texts).lower()))
    search.execute(SQL["as_usual"])
    search.execute(SQL["remove_words"], {"words": json.dumps([word.decode() for word in words])}).fetchall()
    search.execute(SQL["count_removed"], {"docs": len(indexed)})


def _documents(index: Connection, docs: list[int]) -> Iterator[indexer.Document]:
    """Read these docs, which are sorted, a run of neighbours at a time."""
    for _, numbered in groupby(enumerate(docs), key=lambda pair: pair[1] - pair[0]):
        run = [doc for _, doc in numbered]
        yield from islice(indexer.documents(index, run[0] - 1), len(run))
