"""The `exclude` setting. It holds under every name by which a file can be reached."""

import fnmatch
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

_FLAGS = re.IGNORECASE if sys.platform in ("win32", "darwin") else re.NOFLAG


class Exclusions:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = tuple(patterns)
        expanded = [os.path.expanduser(pattern) for pattern in patterns]
        resolved = [os.path.realpath(pattern) for pattern in expanded if os.path.isabs(pattern)]
        globs = {_comparable(pattern) for pattern in (*expanded, *resolved)}
        self._on_disk = _matcher(globs)
        # A ZIP of a home folder, or of a folder in it, lacks the start of the path that a pattern spells out.
        tails = {tail for glob in globs if os.path.isabs(glob) for tail in _tails(glob)}
        self._in_zip = _matcher(tails, anywhere=False)
        home = _comparable(str(Path.home())) + "/"
        below_home = {glob.removeprefix(home) for glob in globs if glob.startswith(home)}
        self._under_any_home = _matcher(below_home)

    def covers(self, path: str) -> bool:
        """Whether a file or folder on disk is excluded, by its own name or by that of what it links to."""
        if not self.patterns:
            return False
        return _matches(self._on_disk, path) or _matches(self._on_disk, os.path.realpath(path))

    def covers_member(self, bundle: str, member: str) -> bool:
        """Whether a file inside the ZIP at `bundle` is excluded."""
        in_innermost_zip = re.split(r"(?i)\.zip/", member)[-1]
        return (
            _matches(self._on_disk, f"{bundle}/{member}")
            or _matches(self._on_disk, f"/{member}")
            or _matches(self._under_any_home, member)
            or _matches(self._in_zip, in_innermost_zip)
        )


def _comparable(path: str) -> str:
    return normalize("NFC", path).replace("\\", "/").rstrip("/")


def _tails(glob: str) -> list[str]:
    """List the pattern without its first folders, for as long as what is left starts with a name."""
    parts = glob.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts)) if parts[start].strip("*")]


def _matcher(globs: set[str], *, anywhere: bool = True) -> re.Pattern[str] | None:
    starts = ("", "*/") if anywhere else ("",)
    ends = ("", "/*", ".gz", ".zst")
    forms = [f"{start}{glob}{end}" for glob in globs for start in starts for end in ends]
    return re.compile("|".join(map(fnmatch.translate, forms)), _FLAGS) if forms else None


def _matches(matcher: re.Pattern[str] | None, path: str) -> bool:
    return matcher is not None and matcher.match(_comparable(path)) is not None
