"""Giving up on work that hangs, as a read from a dead network drive does.

No signal can interrupt such a read.
"""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from .errors import StalledError

T = TypeVar("T")
_MIN_WAITS = 4
POLL_SECONDS = 0.25


class Stopped(BaseException):
    """Ends work whose pass has stopped. Like Ctrl-C, it is no error for a handler to catch."""


class _Guarded(threading.Thread):
    def __init__(self, work: Callable[[], Any], stop: threading.Event | None) -> None:
        super().__init__(daemon=True)
        self._work = work
        self.stop = stop
        self.steps = 0
        self.abandoned = False
        self.starter = threading.current_thread()
        self.result: Any = None
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            self.result = self._work()
        except BaseException as error:
            self.error = error


def progress() -> None:
    """Call after each read that could hang.

    Work that was abandoned meanwhile ends here, before it writes anything.
    """
    thread = threading.current_thread()
    while isinstance(thread, _Guarded):
        if thread.abandoned:
            raise StalledError("It was abandoned.")
        thread.steps += 1
        thread = thread.starter


def raise_if_stopped() -> None:
    """Call during a long wait. Ctrl-C reaches only the main thread, so guarded work has to ask."""
    thread = threading.current_thread()
    if isinstance(thread, _Guarded) and thread.stop and thread.stop.is_set():
        raise Stopped


def guarded(work: Callable[[], T], seconds: float, stop: threading.Event | None = None) -> T:
    """Run `work` in a thread, and abandon it once it has not called `progress` for `seconds`.

    Once `stop` is set, the work ends at its next long wait.
    """
    waits = max(math.ceil(seconds / POLL_SECONDS), _MIN_WAITS)
    thread = _Guarded(work, stop)
    thread.start()
    try:
        # It counts its own waits and not the clock, since a laptop's sleep lets time pass too.
        idle_waits = 0
        while thread.is_alive():
            raise_if_stopped()
            if idle_waits == waits:
                raise StalledError(f"It gave no answer for {seconds:g} seconds.")
            steps = thread.steps
            thread.join(seconds / waits)
            idle_waits = idle_waits + 1 if thread.steps == steps else 0
    finally:
        thread.abandoned = True
    if thread.error:
        raise thread.error
    result: T = thread.result
    return result
