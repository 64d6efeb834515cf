"""Write-ahead logs, which keep old pages until they are folded back."""

from pathlib import Path

from ..errors import DamagedError
from . import durable_db, generations

# A reader's snapshot holds a checkpoint up, and writers wait behind it, so it soon gives way.
_CHECKPOINT = "PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 60000"


def fold_logs(root: Path) -> None:
    """Write each database's log back into it, and empty the log."""
    for tier in durable_db.TIERS:
        with durable_db.connect(root, tier) as db:
            db.executescript(_CHECKPOINT)
    generation = usable_index(root)
    if generation:
        with generations.reading(generation, search=True) as index:
            index.execute(f"COMMIT; {_CHECKPOINT}; BEGIN").fetchall()


def usable_index(root: Path) -> Path | None:
    """Return the current generation, if it can be read. Nothing is built."""
    try:
        return generations.current(root)
    except DamagedError:
        return None
