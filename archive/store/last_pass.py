"""When a pass last ended well. `runs` does not tell, as it lists no pass that found nothing new."""

import os
from contextlib import suppress
from pathlib import Path

from .files import create_private

FILE = "last-pass"


def note(root: Path) -> None:
    with suppress(OSError):
        create_private(root / FILE)
        os.utime(root / FILE)


def time_of(root: Path) -> int | None:
    """Return the time in microseconds since 1970, or None if no pass was noted."""
    try:
        return (root / FILE).stat().st_mtime_ns // 1000
    except OSError:
        return None
