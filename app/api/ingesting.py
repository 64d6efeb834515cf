"""Filling the archive."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...archive.admin.upgrade import with_index
from ...archive.errors import NotFoundError
from ...schemas.results import Status, Summary
from .base import Base

if TYPE_CHECKING:
    from ...archive.pipeline.run import Observer


class Ingesting(Base):
    def ingest(self, *paths: str | os.PathLike[str], observer: "Observer | None" = None) -> Summary:
        """Run the `ingest` flow over files, ZIPs and folders; with none, over the usual and configured folders."""
        from ...flows import launch

        return Summary(**vars(launch.apart(launch.ingest, self.root, [*map(Path, paths)], observer)))

    def sync(self, *paths: str | os.PathLike[str], observer: "Observer | None" = None) -> Summary:
        """The same stages as `ingest`, without Prefect."""
        from ...archive.pipeline import run

        return Summary(**vars(run.sync(self.root, [*map(Path, paths)], observer)))

    def rebuild(self, *, observer: "Observer | None" = None) -> Summary:
        """Build the derived tiers anew from the archive's own raw bytes."""
        from ...archive.pipeline import run

        return Summary(**vars(run.rebuild(self.root, observer)))

    def status(self, *, mend: bool = True) -> Status:
        """What the archive holds, and the work that it is owed. Without `mend`, a lost index is an error."""
        from ...archive import status

        if mend:
            with suppress(NotFoundError):  # An archive that does not exist yet is an empty one.
                with_index(self.root)
        return status.status(self.root)
