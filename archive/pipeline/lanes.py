"""Where batches run. Each database has one writing process, and parsing has a pool."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Literal, TypeVar

Lane = Literal["workers", "index", "search"]
T = TypeVar("T")


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The pass decides when to stop.
    gc.set_threshold(200_000, 20, 20)  # Rows are many and hold no cycles.
    parent = multiprocessing.parent_process()

    def end_with_parent() -> None:
        # The lock dies with the pass, so nothing that writes may outlive it.
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


class Lanes:
    """With `workers` = 0, everything runs in this process: starting others would cost more than a little work."""

    def __init__(self, workers: int) -> None:
        self.in_process = not workers
        self.widths: dict[Lane, int] = {"workers": workers or 1, "index": 1, "search": 1}
        self._pools: dict[Lane, ProcessPoolExecutor] = {}
        self._lock = threading.Lock()
        self._closed = False

    def run(self, lane: Lane, function: Callable[..., T], *arguments: Any) -> T:
        if self.in_process:
            return function(*arguments)
        pool = self._pool(lane)
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            with self._lock:  # A retry gets new processes.
                if self._pools.get(lane) is pool:
                    del self._pools[lane]
            raise

    def _pool(self, lane: Lane) -> ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise CancelledError
            if lane not in self._pools:
                context = multiprocessing.get_context("spawn")  # A fork would copy Prefect's threads' locks.
                self._pools[lane] = ProcessPoolExecutor(self.widths[lane], context, _start_worker)
            return self._pools[lane]

    def close(self) -> None:
        """Ends the processes at once. Any moment is a safe one, and idle ones have nothing to finish."""
        with self._lock:
            self._closed = True
            pools, self._pools = list(self._pools.values()), {}
        for pool in pools:
            for process in list((pool._processes or {}).values()):
                process.kill()
        for pool in pools:
            pool.shutdown(cancel_futures=True)
