"""How long each stage took, with every attempt at its batches counted, failed ones too."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...schemas.tallies import StageTiming

logger = logging.getLogger(__name__)
STAGES = ("acquire", "parse", "staging", "commit", "lineage", "search", "insights", "embedding")


class Timings:
    """Batches report here from their own threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stages = {name: StageTiming(stage=name) for name in STAGES}
        self._running: Counter[str] = Counter()
        self._idle_since: dict[str, float] = {}
        self._failed: set[tuple[str, int]] = set()

    @contextmanager
    def attempt(self, stage: str, batch: int) -> Iterator[None]:
        timing = self._stages[stage]
        began = time.perf_counter()
        with self._lock:
            if (stage, batch) in self._failed:
                timing.retries += 1
            else:
                timing.batches += 1
            timing.waiting_seconds += began - self._idle_since.pop(stage, began)
            self._running[stage] += 1
        try:
            yield
        except BaseException as error:
            logger.info("%s %d failed with %s", stage, batch, type(error).__name__)
            with self._lock:
                timing.failures += 1
                self._failed.add((stage, batch))
            raise
        finally:
            ended = time.perf_counter()
            logger.debug("%s %d took %.3f s", stage, batch, ended - began)
            with self._lock:
                timing.busy_seconds += ended - began
                self._running[stage] -= 1
                if not self._running[stage]:
                    self._idle_since[stage] = ended

    def count(self, stage: str, *, rows: int, size: int = 0) -> None:
        with self._lock:
            self._stages[stage].rows += rows
            self._stages[stage].bytes += size

    def count_staging(self, *, packages: int, rows: int, size: int, seconds: float) -> None:
        """Packages are written by the parse task, as its rows cannot leave their process cheaply."""
        self.count("staging", rows=rows, size=size)
        with self._lock:
            self._stages["staging"].batches += packages
            self._stages["staging"].busy_seconds += seconds
            self._stages["parse"].busy_seconds -= seconds

    def bytes_of(self, stage: str) -> int:
        return self._stages[stage].bytes

    def so_far(self) -> list[StageTiming]:
        with self._lock:
            return [replace(timing) for timing in self._stages.values() if timing.batches]
