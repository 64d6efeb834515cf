"""Write-ahead logs, which keep old pages until they are folded back."""

from contextlib import ExitStack
from pathlib import Path

from ..errors import DamagedError
from . import durable_db, generations
from .generations import SCHEMA_VERSIONS, Connection, scalar

# A reader's snapshot holds a checkpoint up, and writers wait behind it, so it soon gives way.
_READER_GRACE_MS = 2000
_CHECKPOINT = "PRAGMA wal_checkpoint(TRUNCATE)"


def fold_logs(root: Path) -> bool:
    """Write each database's log back into it, and empty the log. Returns False if a reader kept one from that."""
    blocked = False
    with ExitStack() as stack:
        databases: list[Connection] = [stack.enter_context(durable_db.connect(root, tier)) for tier in durable_db.TIERS]
        generation = usable_index(root)
        if generation:
            databases += [stack.enter_context(generations.connected(generation, tier)) for tier in SCHEMA_VERSIONS]
        for db in databases:
            db.execute(f"PRAGMA busy_timeout = {_READER_GRACE_MS}").fetchall()
            blocked |= bool(scalar(db, _CHECKPOINT))
    return not blocked


def usable_index(root: Path) -> Path | None:
    """Return the current generation, if it can be read. Nothing is built."""
    try:
        return generations.current(root)
    except DamagedError:
        return None
