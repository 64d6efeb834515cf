"""Where the agents that use SQLite keep their history."""

from .base import Finder

FINDERS: tuple[Finder, ...] = ()
