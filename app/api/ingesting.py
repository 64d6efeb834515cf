"""Filling the archive."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from threadkeep.api.base import Base
from threadkeep.archive.errors import NotFoundError
from threadkeep.schemas.results import Status, Summary

if TYPE_CHECKING:
    from threadkeep.archive.pipeline.passes import Observer


class Ingesting(Base):
    def ingest(self, *paths: str | os.PathLike[str], observer: "Observer | None" = None) -> Summary:
        """Run the `ingest` flow over files, ZIPs and folders; with none, over the usual and configured folders."""
        from threadkeep.flows import launch

        return Summary(**vars(launch.apart(launch.ingest, self.root, [*map(Path, paths)], observer)))

    def sync(self, *paths: str | os.PathLike[str], observer: "Observer | None" = None) -> Summary:
        """The same stages as `ingest`, without Prefect."""
        from threadkeep.archive.pipeline import passes

        return Summary(**vars(passes.sync(self.root, [*map(Path, paths)], observer)))

    def rebuild(self, *, observer: "Observer | None" = None) -> Summary:
        """Build the derived tiers anew from the archive's own raw bytes."""
        from threadkeep.archive.pipeline import passes

        return Summary(**vars(passes.rebuild(self.root, observer)))

    def status(self, *, mend: bool = True) -> Status:
        """What the archive holds, and the work that it is owed. Without `mend`, a lost index is an error."""
        from threadkeep.archive import status
        from threadkeep.archive.store import derived

        if not mend:
            with suppress(NotFoundError):  # An archive that does not exist yet is an empty one.
                derived.current(self.root, mend=False)
        return status.status(self.root)
