"""A parse batch for another machine.

SQLite's WAL cannot be shared over a network, so it carries its own rows.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from .. import sources
from ..errors import ThreadkeepError
from ..parse.cursors import Parsed, ParseJob
from ..store import durable_db, tombstones
from ..store.statements import statements

SQL = statements(__file__)


def portable(root: Path, job: ParseJob) -> Callable[[], Parsed]:
    versions = json.dumps([cursor.version.id for cursor in job.cursors])
    with durable_db.connect(root, "source") as db:
        db.execute("ATTACH ':memory:' AS excerpt")
        db.execute(SQL["ranges"], {"versions": versions})
        db.executescript(SQL["pieces_and_blobs"])
        return partial(parse, root, job, db.serialize(name="excerpt"), tombstones.load(root), _build())


def _build() -> str:
    from importlib.metadata import version

    return f"Threadkeep {version('threadkeep')} with parsers {sorted(sources.versions().items())}"


def parse(root: Path, job: ParseJob, excerpt: bytes, forgotten: tombstones.Tombstones, build: str) -> Parsed:
    from ..parse import chunks

    if build != _build():
        raise ThreadkeepError(f"A Dask worker runs {_build()}, but this machine runs {build}.")
    if not (root / "staging").is_dir():
        raise ThreadkeepError(f"A Dask worker cannot see {root}. Mount the archive at the same path on every worker.")
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(excerpt)
        return chunks.parse_with(root, db, job, forgotten)
