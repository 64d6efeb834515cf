"""The next state of the index, after a `forget` or when some parsers have changed.

Rows are taken out, and the files that spoke of them are parsed again. Where sessions that stay lose rows meanwhile,
that is done in a copy, so that readers keep a whole index.
"""

import json
import logging
import sqlite3
from pathlib import Path
from typing import Any

from .. import sources
from ..erasure import cleanup
from ..errors import DamagedError
from ..lineage import families
from ..parse.content import Content, stored
from ..parse.heads import identify
from ..search import removal
from ..store import catalog, children, generation_copy, generations, retraction, tombstones
from ..store.generations import Connection
from ..store.retraction import Scope, column
from ..store.statements import statements
from ..store.tombstones import Tombstones
from .recipes import PARSER

logger = logging.getLogger(__name__)
SQL = statements(__file__)


def begin(root: Path, source: sqlite3.Connection, current: Path, wanted: dict[str, Any]) -> Path | None:
    """Return a generation that `wanted` describes, perhaps `current` itself. None if it must be built from nothing."""
    found = generations.recipe_of(current)
    changed = {name for name in found.keys() | wanted.keys() if found.get(name) != wanted.get(name)}
    parsers = {name.removeprefix(PARSER) for name in changed if name.startswith(PARSER)}
    if len(parsers) < len(changed - {"forgotten"}) or not set(found["forgotten"]) <= set(wanted["forgotten"]):
        return None
    newly_forgotten = set(wanted["forgotten"]) - set(found["forgotten"])
    marked = _marked(tombstones.load(root), newly_forgotten)
    with generations.reading(current) as index:
        scope = of_forgetting(index, marked | column(index, SQL["holding"], marked))
        if parsers:
            further = _of_parsers(root, source, index, parsers, wanted["cap"])
            scope = Scope(scope.ids | further.ids, scope.versions | further.versions)
        docs = retraction.docs_of(index, scope)
        staying = retraction.sessions_in(index, scope) - marked
        needs_copy = parsers or staying or removal.are_many(index, docs)
    logger.info("Starting from index %s, with %d versions to parse again", current.name, len(scope.versions))
    # A reader's snapshot would keep the old pages in use.
    if needs_copy or generations.has_readers(current):
        with generation_copy.changed_copy(root, current, wanted) as (generation, index, search):
            _take_out(index, search, scope)
        return generation
    generations.switch_to(root, current)  # An unfinished successor holds the sessions too.
    # search.db commits first: its entries can be removed only while index.db has their text.
    with generations.writing(current) as index, generations.writing(current, "search") as search:
        _take_out(index, search, scope)
        generations.set_recipe(index, wanted)
    return current


def _take_out(index: Connection, search: Connection, scope: Scope) -> None:
    removal.remove(search, index, retraction.docs_of(index, scope))
    retraction.retract(index, scope)
    families.link_roots(index)
    children.choose(index)


def scrub_kept(root: Path) -> None:
    """Take out of the index that is kept for lost bytes whatever was forgotten since it was built."""
    kept = generations.pointed_at(root, "kept")
    recipe = generations.recipe_of(kept)
    if kept is None or not recipe:
        return
    forgotten = tombstones.sessions(root)
    newly_forgotten = set(forgotten) - set(recipe["forgotten"])
    if not newly_forgotten:
        return
    marked = _marked(tombstones.load(root), newly_forgotten)
    with generation_copy.changed_copy(root, kept, recipe | {"forgotten": forgotten}, "kept") as (_, index, search):
        # Relatives keep their rows, as nothing is parsed into this index again.
        scope = Scope(marked, column(index, retraction.SQL["mentioning"], marked))
        removal.remove(search, index, retraction.docs_of(index, scope))
        retraction.retract(index, scope)


def _marked(markers: Tombstones, sessions: set[int]) -> set[int]:
    """Return these sessions' ids, with those of their messages and files."""
    return sessions | {number for number, owner in (markers.messages | markers.parts).items() if owner in sessions}


def of_forgetting(index: Connection, ids: set[int]) -> Scope:
    """Find all that a parser would give differently, once these sessions, messages and files are forgotten."""
    # Erasure also blanks damaged records, which gave no row but a problem.
    damaged = cleanup.suspects(index, [], [], everywhere=bool(ids))
    return retraction.scope_of(index, column(index, SQL["affected"], ids), damaged)


def _of_parsers(root: Path, source: sqlite3.Connection, index: Connection, parsers: set[str], cap: int) -> Scope:
    """Find all that these parsers' tools gave. Their files merge into the same rows, so they go together."""
    registry = sources.registry()
    read_by = dict(index.execute(SQL["read_by"]).fetchall())
    stale = set()
    for version in catalog.versions(source):
        if version.id in read_by and _is_stale(stored(root, source, version), read_by[version.id], parsers, cap):
            stale.add(version.id)
    origins = {origin for (origin,) in index.execute(SQL["origins"], {"ids": json.dumps(list(stale))})}
    for version_id, name in read_by.items():
        if name in registry and registry[name].origin in origins:
            stale.add(version_id)
    return retraction.scope_of(index, column(index, SQL["mentioned"], stale), stale)


def _is_stale(content: Content, read_by: str | None, parsers: set[str], cap: int) -> bool:
    """A parser that changed may also claim a file that another read, or that none did."""
    if read_by in parsers:
        return True
    try:
        found, _ = identify(content.path, content.read(0), cap)
    except DamagedError:  # Its rows are all that is left of it.
        return False
    return (found.name if found else None) != read_by
