"""The tools that Threadkeep reads."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .base import Base

if TYPE_CHECKING:
    from ...schemas.sources import Explanation, SourceInfo
    from . import Archive


class Sourcing(Base):
    def sources(self) -> "list[SourceInfo]":
        """Each tool, the folders looked in, what they hold now, and how many of its sessions the archive has."""
        from ...archive.acquire import dry_run

        return dry_run.survey(
            self.root, {held.origin: held.sessions for held in cast("Archive", self).status().origins}
        )

    def explain(self, *paths: str | os.PathLike[str]) -> "list[Explanation]":
        """What `ingest` would take each file for, or why it would pass it over. Nothing is stored."""
        from ...archive.acquire import dry_run

        return list(dry_run.explain(self.root, [*map(Path, paths)]))
