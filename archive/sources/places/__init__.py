"""Where each tool keeps its history.

This is apart from the parsers, so that a pass which finds nothing new need not load any of them.
"""

from . import agents, databases, editors, terminal_agents
from .base import Finder

FINDERS: tuple[Finder, ...] = (*agents.FINDERS, *databases.FINDERS, *editors.FINDERS, *terminal_agents.FINDERS)
