"""The watcher: a narrow pass for each change, and a whole one now and then."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ...schemas.tallies import Tally
from ..acquire import scanner
from ..config import load_settings
from ..errors import NotFoundError, OutdatedError, ThreadkeepError
from ..store import durable_db
from . import file_events
from . import run as pipeline_run
from .retry_policy import STORAGE_ERRORS

QUIET_SECONDS = 30.0  # A session's insights wait until it has not grown for this long.
WHOLE_PASS_SECONDS = 600.0  # For changes that raise no event, as on a network drive, and sessions that are never quiet.
RETRY_SECONDS = (2.0, 10.0, 60.0)


class Watcher:
    def __init__(
        self,
        root: Path,
        paths: Sequence[Path],
        on_pass: Callable[[Tally], None] | None,
        observer: pipeline_run.Observer | None,
        stop: threading.Event | None,
    ) -> None:
        self._root, self._paths, self._on_pass, self._observer = root, paths, on_pass, observer
        self._stop = stop or threading.Event()
        self._written_at: dict[int, float] = {}  # The versions whose sessions are owed something once they are quiet.
        self._failures = 0
        self._has_written = False

    def run(self) -> None:
        """After its start it reports a failure, waits, and tries again. It ends if another version takes over."""
        if missing := [path for path in self._paths if not path.expanduser().exists()]:
            raise NotFoundError(f"There is no {scanner.printable(str(missing[0]))} to watch.")
        self._whole_pass()
        self._note("Watching for changes. Ctrl-C stops.")
        while not self._stop.is_set():
            try:
                try:
                    self._follow()
                except file_events.Unwatchable as error:
                    self._whole_pass()
                    raise ThreadkeepError(f"Changes are not being announced: {error}") from error
            except OutdatedError:
                raise
            except (ThreadkeepError, *STORAGE_ERRORS) as error:
                pause = RETRY_SECONDS[min(self._failures, len(RETRY_SECONDS) - 1)]
                self._failures += 1
                self._note(f"{str(error).rstrip('.')}. Trying again in {pause:.0f} s.")
                self._stop.wait(pause)

    def _follow(self) -> None:
        settings, whole_pass_due = load_settings(self._root), 0.0
        with durable_db.connect(self._root, "source") as source:
            places = scanner.places(self._paths, settings, scanner.local_host(source, settings))
        for changed in file_events.changes(self._root, places, self._stop):
            now = time.monotonic()
            if now >= whole_pass_due:
                self._whole_pass()
                whole_pass_due, self._failures = time.monotonic() + WHOLE_PASS_SECONDS, 0
            elif changed or any(now - at >= QUIET_SECONDS for at in self._written_at.values()):
                self._narrow_pass(changed, now)

    def _whole_pass(self) -> None:
        with pipeline_run.begin(
            self._root, "watch", self._paths, self._observer, wrote_before=self._has_written
        ) as current:
            self._has_written = True
            current.run()
            summary = current.summary()
        self._written_at.clear()
        self._report(summary)

    def _narrow_pass(self, changed: list[scanner.Place], now: float) -> None:
        quiet = [version for version, at in self._written_at.items() if now - at >= QUIET_SECONDS]
        for version in quiet:
            del self._written_at[version]
        with pipeline_run.begin(
            self._root, "watch", self._paths, self._observer, only=changed, wrote_before=True
        ) as current:
            work = current.work
            if work.unquiet is not None:
                work.unquiet |= self._written_at.keys()
            if quiet:
                work.owed |= {"lineage", "embedding"} if work.settings.embedding_model else {"lineage"}
            current.run()
        self._written_at |= dict.fromkeys(work.grown, now)
        self._report(current.figures())

    def _report(self, summary: Tally) -> None:
        if self._on_pass:
            self._on_pass(summary)

    def _note(self, message: str) -> None:
        if self._observer:
            self._observer.note(message)
