"""Small results that are slow to work out only because of what they must import."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .files import private


def stamp_of(paths: Iterable[str | Path]) -> str:
    """Return a digest that changes when any of these files or folders does."""
    from xxhash import xxh3_128_hexdigest  # Every command loads this module, and a search needs no stamp.

    marks = []
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return xxh3_128_hexdigest(ascii(marks).encode())


def recall(root: Path, name: str, stamp: Any) -> Any:
    """Return the value that was kept with this stamp, or None. Both are plain JSON values."""
    with suppress(OSError, ValueError, TypeError):
        known_stamp, value = json.loads((root / "derived" / f"{name}.json").read_bytes())
        if known_stamp == stamp:
            return value
    return None


def keep(root: Path, name: str, stamp: Any, value: Any) -> None:
    """The file is only a shortcut, so it does no harm if it is torn, or cannot be written."""
    with suppress(OSError), open(root / "derived" / f"{name}.json", "w", encoding="ascii", opener=private) as file:
        json.dump([stamp, value], file)
