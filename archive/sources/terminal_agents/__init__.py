"""The formats of the further terminal agents."""

from ..contract import Source

SOURCES: tuple[Source, ...] = ()
