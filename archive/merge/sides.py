"""The other side of a merge, which is only ever read.

Its two databases are copied to a scratch folder, and only the copies are upgraded.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..backup import restore
from ..errors import DamagedError, LockedError, ThreadkeepError
from ..repair import backup_manifest
from ..store import blobs, durable_db, tombstones
from ..store.blobs import Range
from ..store.durable_db import Tier

_COPY_ATTEMPTS = 50
_COPY_PAUSE_SECONDS = 0.1


class Side(NamedTuple):
    name: str  # Its folder, for messages.
    source: sqlite3.Connection
    user: sqlite3.Connection
    piece: Callable[[Range], bytes | None]  # None if the bytes are missing or corrupt.
    is_shared: bool = False  # It is a machine's part of a shared folder, so missing bytes may be on their way.


def of_archive(folder: Path, scratch: Path) -> AbstractContextManager[Side]:
    # user.db comes last, so that it has every marker that source.db was written under.
    for tier in durable_db.TIERS:
        copy_database(folder, tier, scratch)
    return of_copies(scratch, folder, partial(blobs.sound_piece, folder))


def of_backup(folder: Path, scratch: Path) -> AbstractContextManager[Side]:
    taken = backup_manifest.read(folder)
    backup_manifest.receipt_of(folder)
    restore.copy_tiers(folder, taken, scratch)
    return of_copies(scratch, folder, backup_manifest.piece_reader(folder))


@contextmanager
def of_copies(scratch: Path, folder: Path, piece: Callable[[Range], bytes | None]) -> Iterator[Side]:
    """Check, upgrade and open the copies of the databases of `folder`."""
    for tier in durable_db.TIERS:
        faults = restore.tier_faults(scratch / f"{tier}.db")
        if faults:
            raise DamagedError(f"The {tier}.db of {folder} is damaged ({faults[0]}), so nothing was taken from it.")
    try:
        is_outdated = durable_db.is_outdated(scratch)
    except ThreadkeepError:
        raise ThreadkeepError(f"{folder} was written by a newer Threadkeep. Upgrade this one to merge it.") from None
    if is_outdated:
        for tier in durable_db.TIERS:
            durable_db.migrate(scratch, tier)
    with ExitStack() as stack:
        source = stack.enter_context(durable_db.connect(scratch, "source"))
        user = stack.enter_context(durable_db.connect(scratch, "user"))
        tombstones.reconcile(scratch, source)
        yield Side(str(folder), source, user, piece)


def copy_database(folder: Path, tier: Tier, scratch: Path) -> None:
    """Copy a database and its log as plain files. SQLite would make files beside it, even to read it."""
    names = [f"{tier}.db", f"{tier}.db-wal"]
    for _ in range(_COPY_ATTEMPTS):
        before = [_state_of(folder / name) for name in names]
        for name in names:
            try:
                shutil.copyfile(folder / name, scratch / name)
            except FileNotFoundError:
                (scratch / name).unlink(missing_ok=True)
        if before == [_state_of(folder / name) for name in names]:
            return
        time.sleep(_COPY_PAUSE_SECONDS)
    raise LockedError(f"{folder} is being written to all the time. Try again when its pass has ended.")


def _state_of(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns
