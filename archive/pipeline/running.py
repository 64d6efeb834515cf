"""Running the stages of a pass side by side, and timing them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, Protocol

from ...schemas.tallies import StageTiming
from .lanes import Lanes
from .stages import LANDING, STAGES, Stage, Work

Call = Callable[[], Any]
# Runs one batch of the named stage, and returns its result. The flow passes one that makes it a task.
Runner = Callable[[str, Call], Any]


class Observer(Protocol):
    def note(self, message: str) -> None: ...

    def progress(self, stage: str, done: int, total: int) -> None: ...


def run_directly(stage: str, batch: Call) -> Any:
    return batch()


class _Running(NamedTuple):
    stage: Stage
    batch: Call
    is_early: bool  # It belongs to the head start.


class Dispatcher:
    def __init__(self, work: Work, lanes: Lanes, observer: Observer | None) -> None:
        self.work, self.lanes, self._observer = work, lanes, observer
        self.timings = {stage.name: StageTiming(stage=stage.name) for stage in STAGES}
        self.early_batches = Counter[str]()
        self._running: dict[Future[Any], _Running] = {}
        self._idle_since: dict[str, float] = {}
        self.failed_stages: dict[str, Exception] = {}
        self._end_head_start: Callable[[], object] = bool

    def run(self, runner: Runner = run_directly) -> None:
        """Until nothing is left. A convergence stage that fails stays owed, and the others finish first."""
        self._end_head_start()
        self.failed_stages.clear()
        with self._threads() as threads:
            while True:
                self._fill(threads, runner, STAGES)
                if not self._running:
                    break
                for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                    (stage, batch, is_early), error = self._running.pop(future), future.exception()
                    if error and is_early:  # The runner knows how to retry.
                        self._submit(threads, runner, _Running(stage, batch, False))
                    elif isinstance(error, Exception) and stage.name not in LANDING:
                        self.failed_stages[stage.name] = error
                        self.work.running[stage.name] -= 1
                        self.work.owed.add(stage.name)
                    else:
                        self._finish(stage, is_early, *future.result())
        if self._observer:
            for name in self.failed_stages:
                self._observer.note(f"The {name} stage failed. Its work is still owed, and the next run will do it.")
        if self.failed_stages:
            raise next(iter(self.failed_stages.values()))

    @contextmanager
    def head_start(self) -> Iterator[None]:
        """Begin a large pass in the background. `run` takes over whatever is in flight, and gets the last batch."""
        work, stop = self.work, Future[None]()
        stages = [stage for stage in STAGES if stage.name in (LANDING[:1] if work.settings.dask_scheduler else LANDING)]

        def run_early() -> None:
            while not (stop.done() or self.lanes.in_process):
                self._fill(threads, run_directly, stages, is_early=True)
                for future in wait([stop, *self._running], return_when=FIRST_COMPLETED).done - {stop}:
                    if future.exception():
                        return
                    self._finish(self._running.pop(future).stage, True, *future.result())

        def end() -> None:
            if not stop.done():
                stop.set_result(None)
            early.result()

        self._show("starting")
        with self._threads() as threads:
            early, self._end_head_start = threads.submit(run_early), end
            try:
                yield
            finally:
                end()

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(sum(self.lanes.widths.values()) + 1) as threads:
            try:
                yield threads
            except BaseException:
                self.lanes.close()  # No thread is left waiting for a batch.
                self._running.clear()
                raise

    def _fill(self, threads: Executor, runner: Runner, stages: Sequence[Stage], is_early: bool = False) -> None:
        # Later stages go first, which keeps little in flight; in one process, batches should be few.
        for stage in stages if self.lanes.in_process else reversed(stages):
            while not (is_early and self.work.bytes_left() <= self.work.batch_bytes) and (batch := self._start(stage)):
                self._submit(threads, runner, _Running(stage, batch, is_early))

    def _submit(self, threads: Executor, runner: Runner, running: _Running) -> None:
        self._running[threads.submit(copy_context().run, runner, running.stage.name, running.batch)] = running

    def _start(self, stage: Stage) -> Call | None:
        lane = self.lanes.place(stage.name, stage.lane)
        in_lane = sum(self.lanes.place(other.name, other.lane) == lane for other, *_ in self._running.values())
        if in_lane >= self.lanes.widths[lane] or stage.name in self.failed_stages:
            return None
        if not (batch := stage.next_batch(self.work)):
            return None
        self.work.running[stage.name] = self.work.running.get(stage.name, 0) + 1
        if (since := self._idle_since.pop(stage.name, None)) is not None:
            self.timings[stage.name].waiting_seconds += time.perf_counter() - since
        return partial(_timed, partial(self.lanes.run, lane, batch.function, *batch.arguments))

    def _finish(self, stage: Stage, is_early: bool, result: Any, seconds: float) -> None:
        work, timing, began = self.work, self.timings[stage.name], time.perf_counter()
        work.running[stage.name] -= 1
        amount = stage.finish(work, result)
        timing.batches += 1
        timing.bytes += amount.bytes
        timing.rows += amount.rows
        timing.busy_seconds += seconds + time.perf_counter() - began
        if not work.running[stage.name]:
            self._idle_since[stage.name] = time.perf_counter()
        self.early_batches[stage.name] += is_early
        self._show(stage.name)

    def _show(self, stage: str) -> None:
        if self._observer:
            done = self.timings["parse"].bytes
            self._observer.progress(stage, done, max(done + self.work.bytes_left(), self.timings["acquire"].bytes))


def _timed(batch: Call) -> tuple[Any, float]:
    began = time.perf_counter()
    return batch(), time.perf_counter() - began
