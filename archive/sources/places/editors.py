"""Where editors and their extensions keep their history."""

from .base import Finder

FINDERS: tuple[Finder, ...] = ()
