"""Backfills, the watcher and past runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .base import Base

if TYPE_CHECKING:
    from collections.abc import Callable
    from threading import Event

    from ...archive.pipeline.run import Observer
    from ...schemas.operations import BackfilledFile, PrefectServer, Run
    from ...schemas.tallies import Tally


class Operating(Base):
    def backfill(self, *paths: str | os.PathLike[str], observer: "Observer | None" = None) -> "list[BackfilledFile]":
        """Run the `backfill` flow over these exports, and every ZIP in these folders. A bad one fails alone."""
        from ...flows import launch

        return launch.apart(launch.backfill, self.root, [*map(Path, paths)], observer)

    def watch(
        self,
        *paths: str | os.PathLike[str],
        on_pass: "Callable[[Tally], None] | None" = None,
        stop: "Event | None" = None,
        observer: "Observer | None" = None,
    ) -> None:
        """Sync, and then archive each change as it is written, until `stop` is set."""
        from ...archive.pipeline.watcher import Watcher

        Watcher(self.root, [*map(Path, paths)], on_pass, observer, stop).run()

    def runs(self, limit: int = 20) -> "list[Run]":
        """The latest passes that had work to do, newest first, with their stage timings."""
        from ...archive.store import history
        from ...schemas.operations import Run

        return [Run(**run) for run in history.runs(self.root, limit)]

    def prefect_server(self) -> "PrefectServer | None":
        """Where `threadkeep up` listens, if it is running."""
        from ...flows import server

        return server.running(self.root)
