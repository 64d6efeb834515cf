"""The registry of source formats. The parsers load only when one is wanted."""

import os
import sys
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ..errors import ThreadkeepError
from ..store import memo
from .places import FINDERS
from .places.base import Finder

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from .contract import Head, Source

ENTRY_POINT_GROUP = "threadkeep.sources"


@cache
def registry() -> dict[str, "Source"]:
    """Return every source by name: the built-in ones, then those that installed packages add."""
    from importlib.metadata import entry_points

    from . import built_in

    found = {source.name: source for source in built_in.SOURCES}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        source = _load(entry)
        if found.setdefault(source.name, source) is not source:
            raise ThreadkeepError(f"Two sources are named {source.name!r}. Uninstall the package that adds one.")
    return found


def _load(entry: "EntryPoint") -> "Source":
    """Load a package's source. A failure is an error, since going on would rebuild the index without its sessions."""
    from .contract import Source

    try:
        source = entry.load()
    except Exception as error:
        message = f"The source {entry.value} cannot be loaded ({error}). Mend or uninstall it."
        raise ThreadkeepError(message) from error
    if not isinstance(source, Source):
        raise ThreadkeepError(f"The entry point {entry.value} is not a Source. Mend or uninstall it.")
    return source


def by_content(head: "Head") -> "Source | None":
    return next((source for source in registry().values() if source.detect(head)), None)


def by_path(path: PurePosixPath) -> "Source | None":
    return next((source for source in registry().values() if source.claims and source.claims(path)), None)


def versions(root: Path | None = None) -> dict[str, int]:
    """Return each source's version. Given an archive, this usually loads no parser."""
    return _remembered_versions(root) or {name: source.version for name, source in registry().items()}


def finders(root: Path | None = None) -> list[Finder]:
    """Return the functions that find each tool's usual folders. Given an archive, this usually loads no parser."""
    if _remembered_versions(root):
        return list(FINDERS)
    return [source.folders for source in registry().values() if source.folders]


def _remembered_versions(root: Path | None) -> dict[str, int] | None:
    """The built-in sources' versions, as the archive last saw them. None means that the registry must be asked."""
    if root is None or f"{__name__}.built_in" in sys.modules:
        return None
    remembered: dict[str, int] | None = memo.remembered(root, "parsers", _installed_stamp(), _built_in_versions)
    return remembered


def _built_in_versions() -> dict[str, int] | None:
    """None if a package adds a source, since its code can change unseen."""
    from . import built_in

    found = {name: source.version for name, source in registry().items()}
    return found if len(found) == len(built_in.SOURCES) else None


@cache
def _installed_stamp() -> Any:
    """A value that changes when a parser does, or when any package is installed or removed."""
    modules = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(os.path.dirname(__file__))
        if not folder.endswith("__pycache__")
        for name in names
    ]
    return memo.stamp_of([*sorted(modules), *sys.path])
