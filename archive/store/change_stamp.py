"""A value that changes whenever the archive does. It opens no database, so it can be asked for often."""

from hashlib import sha256
from pathlib import Path

from .generations import pointed_at

# A commit reaches its log a moment before readers see it. `last-pass` is touched later, when they all do.
_IN_ROOT = ("user.db", "user.db-wal", "ops.db", "ops.db-wal", "settings.toml", "last-pass")
_IN_GENERATION = ("index.db", "index.db-wal", "search.db", "search.db-wal")


def change_stamp(root: Path) -> str:
    """Sum up the sizes and times of the files that answers come from. It may also change when no answer does."""
    paths = [root / name for name in _IN_ROOT]
    generation = pointed_at(root, "current")
    if generation:
        paths += [generation / name for name in _IN_GENERATION]
    states = [_state(path) for path in paths]
    return sha256(repr(states).encode()).hexdigest()[:16]


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    if path.name.endswith("-wal") and not status.st_size:  # Every reader makes an empty log.
        return None
    return status.st_size, status.st_mtime_ns
