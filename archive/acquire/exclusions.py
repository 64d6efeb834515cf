"""The `exclude` setting. It holds under every name by which a file can be reached."""

import fnmatch
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from unicodedata import normalize

from .. import sources

logger = logging.getLogger(__name__)
_FLAGS = re.IGNORECASE if sys.platform in ("win32", "darwin") else re.NOFLAG
_MOST_LINKS = 40


class Exclusions:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = tuple(patterns)
        expanded = [os.path.expanduser(pattern) for pattern in patterns]
        resolved = [os.path.realpath(pattern) for pattern in expanded if os.path.isabs(pattern)]
        globs = {_comparable(pattern) for pattern in (*expanded, *resolved)}
        self._as_written = _matcher(globs)
        # A copy of a folder, zipped or not, has another start to its path. It is known by the
        # pattern's tail.
        absolute = {glob for glob in globs if os.path.isabs(glob)}
        tails = {tail for glob in absolute if (tail := _tail(glob))}
        self._tools_folders = _tools_folders() if tails else ()
        self._copies = _matcher({tail for tail in tails if not _fits_any(tail, self._tools_folders)})
        # A ZIP can also start at the excluded folder itself, or at a home folder of another name.
        home = _comparable(str(Path.home())) + "/"
        below_home = {glob.removeprefix(home) for glob in absolute if glob.startswith(home)}
        self._in_zip = _matcher(tails | {f"{glob}/*" for glob in below_home if _is_literal(glob)})
        last_names = {tail.partition("/")[2] for tail in tails if _is_literal(tail)}
        self._at_top_of_zip = _matcher({f"{name}/*" for name in last_names}, anywhere=False)

    def covers(self, path: str) -> bool:
        """Whether a file or folder on disk is excluded, by its own name or by that of any link on
        the way to it.
        """
        if not self.patterns:
            return False
        names = list(_names_through_links(path))
        if any(_matches(self._as_written, name) for name in names):
            return True
        # What a tool keeps in its own folder is no copy.
        elsewhere = [name for name in names if not f"{_comparable(name)}/".startswith(self._tools_folders)]
        if any(_matches(self._copies, name) for name in elsewhere):
            _warn_once("In %a, `exclude` left out what looks like a copy of an excluded path.", os.path.dirname(path))
            return True
        return False

    def covers_member(self, bundle: str, member: str) -> bool:
        """Whether a file inside the ZIP at `bundle` is excluded."""
        in_innermost_zip = re.split(r"(?i)\.zip/", member)[-1]
        is_excluded = (
            _matches(self._as_written, f"{bundle}/{member}")
            or _matches(self._as_written, f"/{member}")
            or _matches(self._in_zip, member)
            or _matches(self._at_top_of_zip, in_innermost_zip)
        )
        if is_excluded:
            _warn_once("In %a, `exclude` left out some files.", bundle)
        return is_excluded


@cache
def _warn_once(message: str, path: str) -> None:
    logger.warning(message, path)


def _tools_folders() -> tuple[str, ...]:
    """List the folders in which this user's tools write, each with a slash at its end."""
    folders = [str(folder) for find in sources.finders() for folder in find(Path.home(), os.environ)]
    return tuple(f"{_comparable(name)}/" for folder in folders for name in (folder, os.path.realpath(folder)))


def _fits_any(tail: str, folders: tuple[str, ...]) -> bool:
    """Whether the tail covers all of a tool's folder, as `.claude/projects` does, and so any other
    machine's too.
    """
    matcher = _matcher({tail})
    return any(_matches(matcher, f"{folder}_") for folder in folders)


def _names_through_links(path: str) -> Iterator[str]:
    """Yield the path, and what it becomes as each link in it is followed."""
    yield path
    resolved = os.path.realpath(path)
    if resolved == path:
        return
    yield resolved
    current = Path(path)
    for _ in range(_MOST_LINKS):
        link = next((part for part in (*reversed(current.parents), current) if os.path.islink(part)), None)
        if link is None:
            return
        try:
            target = os.path.normpath(link.parent / os.readlink(link))
        except OSError:  # It was removed just now.
            return
        current = Path(target) / current.relative_to(link)
        yield str(current)


def _comparable(path: str) -> str:
    return normalize("NFC", path).replace("\\", "/").rstrip("/")


def _is_literal(glob: str) -> bool:
    return re.search(r"[*?\[]", glob) is None


def _tail(glob: str) -> str | None:
    """Return the pattern from the last folder that it spells out.

    Its last part may be a file, so it does not count.
    """
    parts = glob.split("/")
    literal = [number for number, part in enumerate(parts[:-1]) if part and _is_literal(part)]
    return "/".join(parts[literal[-1] :]) if literal else None


def _matcher(globs: set[str], *, anywhere: bool = True) -> re.Pattern[str] | None:
    starts = ("", "*/") if anywhere else ("",)
    ends = ("", "/*", ".gz", ".zst")
    forms = [f"{start}{glob}{end}" for glob in globs for start in starts for end in ends]
    return re.compile("|".join(map(fnmatch.translate, forms)), _FLAGS) if forms else None


def _matches(matcher: re.Pattern[str] | None, path: str) -> bool:
    return matcher is not None and matcher.match(_comparable(path)) is not None
