"""A new generation that is a changed copy of another."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import apsw

from . import generations
from .files import create_private, make_folder, sync_folder
from .generations import SCHEMA_VERSIONS, Connection, Pointer, Tier


@contextmanager
def changed_copy(
    root: Path, original: Path, recipe: dict[str, Any], pointer: Pointer = "next"
) -> Iterator[tuple[Path, Connection, Connection]]:
    """Yield the new generation's folder, and drafts of its index.db and search.db to change.

    On leaving, the drafts are written afresh, with no free pages. Only then does `pointer` point at the result.
    """
    generation = root / "derived" / os.urandom(6).hex()
    make_folder(generation)
    with ExitStack() as stack, ThreadPoolExecutor() as threads:  # The two databases are copied at once.
        drafts = {tier: stack.enter_context(_draft(generation, tier)) for tier in SCHEMA_VERSIONS}
        list(threads.map(partial(_fill, original), drafts, drafts.values()))
        yield generation, drafts["index"], drafts["search"]
        generations.set_recipe(drafts["index"], recipe)
        list(threads.map(_write_afresh, drafts.values(), [generation / f"{tier}.db" for tier in drafts]))
    sync_folder(generation)
    generations.point(root, pointer, generation)
    generations.remove_unused(root)


@contextmanager
def _draft(generation: Path, tier: Tier) -> Iterator[apsw.Connection]:
    path = generation / f"{tier}.draft"
    create_private(path)
    try:
        with closing(apsw.Connection(str(path))) as draft:
            yield draft
    finally:
        path.unlink()


def _fill(original: Path, tier: Tier, draft: apsw.Connection) -> None:
    draft.execute("PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE").fetchall()
    with generations.connected(original, tier) as stored, draft.backup("main", stored, "main") as backup:
        backup.step()
    draft.execute("PRAGMA journal_mode = OFF; PRAGMA temp_store = MEMORY; BEGIN").fetchall()


def _write_afresh(draft: apsw.Connection, path: Path) -> None:
    create_private(path)
    draft.execute("COMMIT; PRAGMA synchronous = FULL; VACUUM INTO :path", {"path": str(path)})
    with closing(apsw.Connection(str(path))) as db:
        db.execute("PRAGMA journal_mode = WAL").fetchall()
