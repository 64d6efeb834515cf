"""Opening the index for a read, once it is fit to be read."""

from contextlib import AbstractContextManager
from pathlib import Path

from ..store import generations
from .upgrade import with_index


def current_generation(root: Path) -> Path:
    """Return the folder of the derived tiers, building them first if they cannot be read."""
    return generations.current(with_index(root))


def open_index(root: Path, *, search: bool = False) -> AbstractContextManager[generations.Connection]:
    """Open the index read-only. With `search`, the search tier is attached to it."""
    return generations.reading(current_generation(root), search=search)
