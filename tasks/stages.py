"""A task for each stage. One task run is one batch's real work."""

from collections.abc import Callable
from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE

from threadkeep.archive.pipeline.faults import is_transient
from threadkeep.archive.pipeline.stages import STAGES

RETRY_DELAYS = [0.5, 2.0, 8.0]


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.data, BaseException) and is_transient(state.data)


def _run(batch: Callable[[], Any]) -> Callable[[], Any]:
    """The batch and its result go in and out as callables, which Prefect neither looks into nor stores."""
    result = batch()
    return lambda: result


TASKS = {
    stage.name: Task(
        _run, name=stage.name, cache_policy=NO_CACHE, persist_result=False, cache_result_in_memory=True,
        retries=len(RETRY_DELAYS), retry_delay_seconds=RETRY_DELAYS, retry_condition_fn=_may_pass,
    )
    for stage in STAGES
}  # fmt: skip


def run_as_task(stage: str, batch: Callable[[], Any]) -> Any:
    return TASKS[stage](batch)()
