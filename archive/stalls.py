"""Giving up on work that hangs, as a read from a dead network drive does. No signal can interrupt such a read."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from .errors import StalledError

T = TypeVar("T")
_WAITS = 4


class _Guarded(threading.Thread):
    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__(daemon=True)
        self._work = work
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
    """Call after each read that could hang. Work that was abandoned meanwhile ends here, before it writes anything."""
    thread = threading.current_thread()
    while isinstance(thread, _Guarded):
        if thread.abandoned:
            raise StalledError("It was abandoned.")
        thread.steps += 1
        thread = thread.starter


def guarded(work: Callable[[], T], seconds: float) -> T:
    """Run `work` in a thread, and abandon it once it has not called `progress` for `seconds`."""
    thread = _Guarded(work)
    thread.start()
    try:
        # It counts its own waits and not the clock, since a laptop's sleep lets time pass too.
        idle_waits = 0
        while thread.is_alive():
            if idle_waits == _WAITS:
                raise StalledError(f"It gave no answer for {seconds:g} seconds.")
            steps = thread.steps
            thread.join(seconds / _WAITS)
            idle_waits = idle_waits + 1 if thread.steps == steps else 0
    finally:
        thread.abandoned = True
    if thread.error:
        raise thread.error
    result: T = thread.result
    return result
