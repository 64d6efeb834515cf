"""Where batches run. Each database has one writing process, and parsing has a pool, or a cluster."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from .. import stalls
from ..errors import StalledError
from ..parse.cursors import Parsed, ParseJob

if TYPE_CHECKING:
    from ..workers import Worker

Lane = Literal["workers", "index", "search", "here", "cluster"]


class Cluster(Protocol):
    """Other machines, which see the archive folder at the same path."""

    width: int

    def parse(self, root: Path, job: ParseJob) -> Parsed: ...

    def close(self) -> None: ...


class Lanes:
    """With `workers` = 0, everything runs in this process: starting others would cost more than a little work."""

    def __init__(self, workers: int, timeout: float) -> None:
        self._timeout = timeout
        self.in_process = not workers
        self.widths: dict[Lane, int] = {"workers": workers, "index": 1, "search": 1} if workers else {"here": 1}
        self.cluster: Cluster | None = None
        self._idle: dict[Lane, list[Worker]] = defaultdict(list)
        self._started: list[Worker] = []
        self._lock = threading.Lock()
        self._closed = False

    def parse_on(self, cluster: Cluster) -> None:
        self.cluster, self.widths["cluster"] = cluster, cluster.width

    def place(self, stage: str, usual: Lane) -> Lane:
        return "cluster" if self.cluster and stage == "parse" else "here" if self.in_process else usual

    def run(self, lane: Lane, function: Callable[..., Any], *arguments: Any) -> Any:
        """The caller keeps within the lane's width."""
        if lane == "here":
            return stalls.guarded(partial(function, *arguments), self._timeout)
        if lane == "cluster" and self.cluster:
            return self.cluster.parse(*arguments)
        worker = self._take(lane)
        try:
            return worker.call(stalls.guarded, partial(function, *arguments), self._timeout)
        except StalledError:
            worker.close()
            raise
        finally:
            if worker.is_alive:  # Otherwise a retry gets a new one.
                self._idle[lane].append(worker)

    def _take(self, lane: Lane) -> "Worker":
        from ..workers import Worker

        with self._lock:
            if self._closed:
                raise CancelledError
            if self._idle[lane]:
                return self._idle[lane].pop()
            self._started.append(Worker())
            return self._started[-1]

    def reopen(self) -> None:
        """Once closed, and with no batch left running."""
        self._idle.clear()
        self._closed, self.cluster = False, None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers, self._started = self._started, []
        for worker in workers:
            worker.close()
        if self.cluster:
            self.cluster.close()
