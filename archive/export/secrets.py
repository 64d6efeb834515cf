"""The secrets of a whole archive. Each message is scanned once, and what was found is kept beside the index."""

import json
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from ...schemas import records as r
from ...schemas.export import SecretsInSession
from ..ids import public
from ..store import caches, generations
from ..store.generations import scalar
from ..store.pages import Bodies
from ..store.statements import statements
from ..times import to_datetime
from ..transcripts.filters import Filters, where
from ..workers import Pool
from .detector import VERSION, find_secrets, without_colours
from .masker import Masker, labelled

SQL = statements(__file__)
BATCH_DOCS = 1000
_FEW_BATCHES = 5  # A worker takes as long to start as these to scan.
_ROUND_DOCS = 20_000  # For each core. What a round finds is saved.
_MOST_WORKERS = 8
_TEXTS_REMEMBERED = 256


def _texts(blocks: list[r.Block]) -> Iterator[str]:
    todo: list[tuple[object, Any]] = []
    for block in blocks:
        todo += [(None, getattr(block, field, None)) for field in ("text", "input", "command", "name")]
    while todo:
        name, value = todo.pop()
        if isinstance(value, str):
            yield labelled(name, value)[0]
        elif isinstance(value, dict):
            todo += value.items()
        elif isinstance(value, list):
            todo += ((name, item) for item in value)


def _catch_up(generation: Path) -> None:
    """Scan the messages that came since the last time; all of them, if the rules have changed. Pin it first."""
    cores = min(os.cpu_count() or 1, _MOST_WORKERS)
    with closing(Pool(cores)) as pool, ThreadPoolExecutor(cores) as threads:
        in_worker = partial(pool.call, _scan, generation, timeout=None)
        while True:
            with caches.connect(generation / caches.SECRETS, write=True) as db:
                through = scalar(db, SQL["through"], (VERSION,))
                if through is None:
                    db.execute(SQL["start_over"], (VERSION,))
                with generations.snapshot(generation) as index:
                    docs = range((through or 0) + 1, scalar(index, SQL["last_doc"]) + 1)
                if not docs:
                    return
                docs = docs[: cores * _ROUND_DOCS]
                batches = [docs[at : at + BATCH_DOCS] for at in range(0, len(docs), BATCH_DOCS)]
                is_worth_workers = cores > 1 and len(batches) > _FEW_BATCHES
                found = threads.map(in_worker, batches) if is_worth_workers else [_scan(generation, docs)]
                db.executemany(SQL["add"], chain.from_iterable(found))
                db.execute(SQL["advance"], (docs[-1],))


def _scan(generation: Path, docs: range) -> list[tuple[int, str, str]]:
    """Return each secret in these docs, with its doc and its kind."""
    found = []
    find = lru_cache(_TEXTS_REMEMBERED)(find_secrets)  # Agents read the same file again and again.
    with generations.snapshot(generation) as index:
        bodies = Bodies(index)
        for doc, page, slot, prose in index.execute(SQL["copies"], (docs[0], docs[-1])):
            text = without_colours("\n".join(_texts(bodies.blocks(page, slot, prose))))
            found += [(doc, text[start:end], kind) for start, end, kind in find(text)]
    return found


class KnownSecrets:
    """A masker that follows the archive as it grows."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._masker = Masker()
        self._learned: dict[Path, int] = {}

    def masker(self) -> Masker:
        with self._lock, generations.pinned(generations.current(self._root)) as generation:
            _catch_up(generation)
            with caches.connect(generation / caches.SECRETS) as db:
                self._masker.learn(db.execute(SQL["secrets_after"], (self._learned.get(generation, 0),)))
                self._learned[generation] = scalar(db, SQL["through"], (VERSION,)) or 0
            return self._masker


def sessions_with_secrets(generation: Path, filters: Filters) -> list[SecretsInSession]:
    """List the sessions that hold secrets, the most recently active first. Titles are not masked yet."""
    with generations.pinned(generation) as kept, ExitStack() as stack:
        _catch_up(kept)
        db = stack.enter_context(generations.snapshot(kept))
        db.execute(SQL["attach"], (str(kept / caches.SECRETS),))
        conditions = where(db, "session", filters)
        return [
            SecretsInSession(
                session_id=public(session),
                origin=origin,
                project=project,
                title=title,
                ended_at=to_datetime(ended),
                secrets=count,
                kinds=sorted(json.loads(kinds)),
                message_ids=[*map(public, json.loads(messages))],
            )
            for session, origin, project, title, ended, count, kinds, messages in db.execute(
                SQL["sessions"].format(conditions=conditions.sql), conditions.values
            )
        ]
