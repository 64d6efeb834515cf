"""The registry of source formats. The parsers load only when one is wanted."""

from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from ..errors import ThreadkeepError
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


def versions() -> dict[str, int]:
    return {name: source.version for name, source in registry().items()}


def finders() -> list[Finder]:
    """Return the functions that find each tool's usual folders."""
    return [source.folders for source in registry().values() if source.folders]


def has_added_sources() -> bool:
    """Whether any source comes from another package."""
    from . import built_in

    return list(registry().values()) != list(built_in.SOURCES)
