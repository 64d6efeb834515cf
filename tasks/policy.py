"""What all our tasks have in common."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

from .failures import should_retry

P = ParamSpec("P")
R = TypeVar("R")
RETRY_DELAYS = [0.5, 2.0, 8.0]


def archive_task(name: str, run_name: str | None = None) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task that retries temporary errors.

    Our own tables say what is done, so Prefect caches and stores nothing.
    """

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        return Task(
            function,
            name=name,
            task_run_name=run_name or name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_DELAYS),
            retry_delay_seconds=RETRY_DELAYS,
            retry_condition_fn=should_retry,
        )

    return decorate
