"""The agents that keep their history in SQLite."""

from ..contract import Source

SOURCES: tuple[Source, ...] = ()
