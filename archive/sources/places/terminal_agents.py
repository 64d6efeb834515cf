"""Where the further terminal agents keep their history."""

from .base import Finder

FINDERS: tuple[Finder, ...] = ()
