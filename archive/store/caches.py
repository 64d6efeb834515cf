"""Derived databases that are made at first use: vectors, and where secrets are.

Deleting one loses nothing.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from ..errors import DamagedError
from .files import create_private
from .generations import Connection
from .statements import ddl

SECRETS = "secrets.db"  # In a generation's folder.


@contextmanager
def connect(path: Path, *, write: bool = False) -> Iterator[Connection]:
    """Open the cache for one transaction. Its schema is the DDL file of the same name."""
    create_private(path)
    try:
        with closing(apsw.Connection(str(path))) as db:
            db.set_busy_timeout(120_000)
            db.execute(f"PRAGMA secure_delete = ON; {ddl(path.stem)}").fetchall()
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
            db.execute("COMMIT")
    except (apsw.NotADBError, apsw.CorruptError) as error:
        raise DamagedError(f"{path} cannot be read ({error}). Delete it, and it will be made again.") from None
