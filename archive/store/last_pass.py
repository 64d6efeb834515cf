"""When a pass last ended well. `runs` does not tell, as it lists no pass that found nothing new."""

import os
from contextlib import suppress
from pathlib import Path

from .files import create_private

FILE = "last-pass"
_USUAL_MARK = f"{FILE}.usual"


def note(root: Path, *, of_usual_folders: bool = True) -> None:
    with suppress(OSError):
        create_private(root / FILE)
        os.utime(root / FILE)
        if of_usual_folders:
            create_private(root / _USUAL_MARK)


def covered_usual_folders(root: Path) -> bool:
    """Whether any pass has read the tools' usual folders. From then on, only such passes are noted."""
    return (root / _USUAL_MARK).exists()


def time_of(root: Path) -> int | None:
    """Return the time in microseconds since 1970, or None if no pass was noted."""
    try:
        return (root / FILE).stat().st_mtime_ns // 1000
    except OSError:
        return None
