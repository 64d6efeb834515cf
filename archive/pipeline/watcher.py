"""The watcher: a narrow pass for each change, and a whole one now and then."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ...schemas.tallies import Tally
from ..acquire import scanner, walker
from ..config import load_settings
from ..errors import NotFoundError, OutdatedError, ThreadkeepError
from ..store import durable_db, keepers
from . import file_events
from .plan import Changes
from .retry_policy import STORAGE_ERRORS
from .run import Observer, begin

QUIET_SECONDS = 30.0  # A session's insights wait until it has not grown for this long.
# For changes that raise no event, as on a network drive, and sessions that are never quiet.
WHOLE_PASS_SECONDS = 600.0
NEW_PLACES_SECONDS = 20.0  # An editor makes a folder of chats for each workspace that it opens.
RETRY_SECONDS = (2.0, 10.0, 60.0)


class Watcher:
    def __init__(
        self,
        root: Path,
        paths: Sequence[Path],
        on_pass: Callable[[Tally], None] | None,
        observer: Observer | None,
        stop: threading.Event | None,
        between_passes: Callable[[], None] | None = None,
    ) -> None:
        """`between_passes` is called about once a second, while no lock is held."""
        self._root = root
        self._paths = paths
        self._on_pass = on_pass
        self._between_passes = between_passes or (lambda: None)
        self._observer = observer
        self._stop = stop or threading.Event()
        # The versions whose sessions have work pending once they are quiet.
        self._written_at: dict[int, float] = {}
        self._failures = 0
        self._has_written = False
        self._sign = keepers.WatcherSign(root)

    def run(self) -> None:
        """Watch until stopped. After its start it reports a failure, waits, and tries again."""
        for path in self._paths:
            if not path.expanduser().exists():
                raise NotFoundError(f"There is no {walker.printable(str(path))} to watch.")
        self._whole_pass()
        self._between_passes()
        try:
            self._show_sign()
            self._note("Watching for changes. Ctrl-C stops.")
            self._follow_until_stopped()
        finally:
            self._sign.withdraw()

    def _follow_until_stopped(self) -> None:
        while not self._stop.is_set():
            try:
                self._follow()
            except OutdatedError:
                raise
            except (ThreadkeepError, *STORAGE_ERRORS) as error:
                self._sign.withdraw()
                pause = RETRY_SECONDS[min(self._failures, len(RETRY_SECONDS) - 1)]
                self._failures += 1
                self._note(f"{str(error).rstrip('.')}. Trying again in {pause:.0f} s.")
                self._stop.wait(pause)

    def _follow(self) -> None:
        settings = load_settings(self._root)
        with durable_db.connect(self._root, "source") as source:
            host = scanner.local_host(source, settings)
        places = walker.places(self._paths, settings, host)
        places_due = time.monotonic() + NEW_PLACES_SECONDS
        whole_pass_due = 0.0
        try:
            for changed in file_events.changes(self._root, places, self._stop):
                now = time.monotonic()
                if now >= whole_pass_due:
                    self._whole_pass()
                    whole_pass_due = time.monotonic() + WHOLE_PASS_SECONDS
                    self._failures = 0
                else:
                    self._narrow_pass(changed, now)
                self._show_sign()
                self._between_passes()
                if now >= places_due:
                    places_due = now + NEW_PLACES_SECONDS
                    if walker.places(self._paths, settings, host) != places:
                        return
        except file_events.Unwatchable as error:
            self._whole_pass()
            self._between_passes()
            raise ThreadkeepError(f"Changes are not being announced: {error}") from error

    def _show_sign(self) -> None:
        if not self._paths:  # Watching a few named paths does not keep the archive current.
            self._sign.show()

    def _whole_pass(self) -> None:
        with begin(self._root, "watch", self._paths, self._observer, wrote_before=self._has_written) as current:
            self._has_written = True
            current.run()
            summary = current.summary()
        self._written_at.clear()
        self._report(summary)

    def _narrow_pass(self, changed: list[walker.Place], now: float) -> None:
        quiet = [version for version, at in self._written_at.items() if now - at >= QUIET_SECONDS]
        if not changed and not quiet:
            return
        for version in quiet:
            del self._written_at[version]
        changes = Changes(changed, recently_written=set(self._written_at), some_are_quiet=bool(quiet))
        with begin(self._root, "watch", self._paths, self._observer, changes=changes, wrote_before=True) as current:
            current.run()
        self._written_at |= dict.fromkeys(current.plan.versions, now)
        self._report(current.figures())

    def _report(self, summary: Tally) -> None:
        if self._on_pass:
            self._on_pass(summary)

    def _note(self, message: str) -> None:
        if self._observer:
            self._observer.note(message)
