"""The formats of editors and their extensions."""

from ..contract import Source

SOURCES: tuple[Source, ...] = ()
