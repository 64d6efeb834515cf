"""The secrets of a whole archive. Each message is scanned once, and what was found is kept beside the index."""

import json
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from threadkeep.archive.ids import public
from threadkeep.archive.reading.filters import Filters, where
from threadkeep.archive.sharing.detection import VERSION, find_secrets, without_colours
from threadkeep.archive.sharing.masking import Masker, labelled
from threadkeep.archive.store import derived, extras
from threadkeep.archive.store.derived import scalar
from threadkeep.archive.store.pages import Bodies
from threadkeep.archive.store.statements import statements
from threadkeep.archive.times import to_datetime
from threadkeep.schemas import records as r
from threadkeep.schemas.sharing import SecretsInSession

SQL = statements(__file__)
FILE, _BATCH_DOCS = "secrets.db", 20_000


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


def catch_up(generation: Path) -> None:
    """Scan the messages that came since the last time; all of them, if the rules have changed."""
    while True:
        with extras.connect(generation / FILE, write=True) as db, derived.reading(generation) as index:
            if (through := scalar(db, SQL["through"], (VERSION,))) is None:
                db.execute(SQL["start_over"], (VERSION,))
            bodies, doc = Bodies(index), None
            for doc, page, slot, prose in index.execute(SQL["copies_after"], (through or 0, _BATCH_DOCS)):
                text = without_colours("\n".join(_texts(bodies.blocks(page, slot, prose))))
                for start, end, kind in find_secrets(text):
                    db.execute(SQL["add"], (doc, text[start:end], kind))
            if doc is None:
                return
            db.execute(SQL["advance"], (doc,))


class KnownSecrets:
    """A masker that follows the archive as it grows."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock, self._masker = root, threading.Lock(), Masker()
        self._learned: dict[Path, int] = {}

    def masker(self) -> Masker:
        with self._lock:
            generation = derived.current(self._root)
            catch_up(generation)
            with extras.connect(generation / FILE) as db:
                self._masker.learn(db.execute(SQL["secrets_after"], (self._learned.get(generation, 0),)))
                self._learned[generation] = scalar(db, SQL["through"], (VERSION,)) or 0
            return self._masker


def sessions_with_secrets(generation: Path, filters: Filters) -> list[SecretsInSession]:
    """The most recently active first. Titles are as yet unmasked."""
    catch_up(generation)
    with derived.reading(generation) as db:
        db.execute(SQL["attach"], (str(generation / FILE),))
        conditions = where(db, "session", filters)
        return [
            SecretsInSession(
                session_id=public(session), origin=origin, project=project, title=title, ended_at=to_datetime(ended),
                secrets=count, kinds=sorted(json.loads(kinds)), message_ids=[*map(public, json.loads(messages))],
            )
            for session, origin, project, title, ended, count, kinds, messages in db.execute(
                SQL["sessions"].format(conditions=conditions.sql), conditions.values
            )
        ]  # fmt: skip
