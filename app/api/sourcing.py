"""The tools that Threadkeep reads."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.api.base import Base

if TYPE_CHECKING:
    from threadkeep.schemas.sources import Explanation, SourceInfo


class Sourcing(Base):
    def sources(self) -> "list[SourceInfo]":
        """Each tool, the folders looked in, what they hold now, and how many of its sessions the archive has."""
        from threadkeep.archive import status
        from threadkeep.archive.acquire import explaining

        return explaining.survey(self.root, {held.origin: held.sessions for held in status.status(self.root).origins})

    def explain(self, *paths: str | os.PathLike[str]) -> "list[Explanation]":
        """What `ingest` would take each file for, or why it would pass it over. Nothing is stored."""
        from threadkeep.archive.acquire import explaining

        return list(explaining.explain(self.root, [*map(Path, paths)]))
