"""A task for each stage. One task run is one batch's real work."""

from collections.abc import Callable
from functools import cache
from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE

from .failures import RETRY_DELAYS, Withheld, may_pass, withholding


def _run(batch: Callable[[], Any]) -> Callable[[], Any]:
    """The batch and its result go in and out as callables, which Prefect neither looks into nor stores."""
    with withholding():
        result = batch()
    return lambda: result


@cache
def _task(name: str) -> Task[..., Any]:
    return Task(
        _run,
        name=name,
        task_run_name=name,
        description=f"One batch of {name}.",
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=may_pass,
    )


def run_as_task(name: str, batch: Callable[[], Any]) -> Any:
    try:
        return _task(name)(batch)()
    except Withheld as failure:
        raise failure.original from None
