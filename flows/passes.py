"""Running a pass's graph as Prefect tasks."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx
from prefect import get_client, get_run_logger
from prefect.exceptions import ObjectNotFound
from prefect.futures import PrefectFuture
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from ..archive.pipeline import run
from ..archive.pipeline.graph import Stage, Submit
from ..archive.store import history
from ..tasks.cluster import DaskCluster
from ..tasks.failures import unredacted
from ..tasks.stages import TASK_OF
from . import artifacts

# A task only waits for a worker process, and the graph itself bounds how many there are at once.
_MAX_THREADS = 256
_POLL_SECONDS = 0.2
_task_runs: list[UUID] = []  # Those of the latest pass.


def task_runner() -> Any:
    return ThreadPoolTaskRunner(max_workers=_MAX_THREADS)


class _TaskRun:
    """A Prefect future, as the graph expects a task to be."""

    def __init__(self, future: PrefectFuture[Any]) -> None:
        self.future = future
        self._ended = threading.Event()

    def add_done_callback(self, callback: Callable[[Any], None]) -> None:
        def ended(_: object) -> None:
            self._ended.set()
            callback(self)

        self.future.add_done_callback(ended)

    def done(self) -> bool:
        return self._ended.is_set()

    def result(self) -> Any:
        self.future.wait()
        self._ended.set()  # Callbacks run only after those who wait have been woken.
        with unredacted():
            return self.future.result()


@contextmanager
def _as_tasks(_: int) -> Iterator[Submit]:
    submitted: list[_TaskRun] = []

    def submit(stage: Stage, *arguments: Any, wait_for: Sequence[_TaskRun]) -> _TaskRun:
        context, number, *rest = arguments
        # Unquoted, each job would be searched for futures, file by file.
        quoted = [quote(argument) for argument in rest]
        future = TASK_OF[stage].submit(quote(context), number, *quoted, wait_for=[task.future for task in wait_for])
        submitted.append(_TaskRun(future))
        return submitted[-1]

    try:
        yield submit
    finally:
        for task in submitted:  # The lock must outlast every batch.
            task.future.wait()
        _task_runs[:] = [task.future.task_run_id for task in submitted] or _task_runs


def run_as_tasks(current: run.Pass) -> None:
    """Run the pass inside a flow, and report its timings whether or not it succeeds."""
    current.entry.flow_run_id = flow_run.id
    if current.has_work:
        current.entry.save(current.figures(), history.UNFINISHED)
    for folder in current.plan.scan.missing:
        get_run_logger().warning("The configured source %s is not there, or is not mounted.", folder)
    scheduler = current.context.settings.dask_scheduler
    if scheduler and current.plan.has_input:
        current.context.cluster = DaskCluster(scheduler)
    try:
        current.run(_as_tasks)
    finally:
        artifacts.stage_timings(current.figures().stages)


def wait_until_recorded(timeout: float) -> None:
    """Ask the server until it has the end of each task run, so that it can be stopped."""
    deadline = time.monotonic() + timeout
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while _task_runs and time.monotonic() < deadline:
            with suppress(ObjectNotFound):
                state = client.read_task_run(_task_runs[-1]).state
                if state and (state.is_final() or state.name == "NotReady"):
                    _task_runs.pop()
                    continue
            time.sleep(_POLL_SECONDS)
