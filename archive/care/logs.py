"""Write-ahead logs, which keep old pages until they are folded back."""

from pathlib import Path

from threadkeep.archive.errors import DamagedError
from threadkeep.archive.store import derived, durable

# A reader's snapshot holds a checkpoint up, and writers wait behind it, so it soon gives way.
_CHECKPOINT = "PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 60000"


def fold_logs(root: Path) -> None:
    for tier in durable.TIERS:
        with durable.connect(root, tier) as db:
            db.executescript(_CHECKPOINT)
    if generation := usable_index(root):
        with derived.reading(generation, search=True) as index:
            index.execute(f"COMMIT; {_CHECKPOINT}; BEGIN").fetchall()


def usable_index(root: Path) -> Path | None:
    """The current generation, if it can be read. Nothing is built."""
    try:
        return derived.current(root, mend=False)
    except DamagedError:
        return None
