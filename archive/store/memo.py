"""Small results that are slow to work out only because of what they must import."""

import json
import os
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .files import private


def stamp_of(paths: Iterable[str | Path]) -> int:
    """Return a number that changes when any of these files or folders does."""
    marks = []
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return zlib.crc32(ascii(marks).encode())


def remembered(root: Path, name: str, stamp: Any, work_out: Callable[[], Any]) -> Any:
    """Return what `work_out` gave when it was last called with this stamp. Both must be plain JSON values.

    The file is only a shortcut: if it is missing, torn or cannot be written, the result is worked out again.
    """
    path = root / "derived" / f"{name}.json"
    with suppress(OSError, ValueError, TypeError):
        known_stamp, result = json.loads(path.read_bytes())
        if known_stamp == stamp:
            return result
    result = work_out()
    with suppress(OSError), open(path, "w", encoding="ascii", opener=private) as file:
        json.dump([stamp, result], file)
    return result
