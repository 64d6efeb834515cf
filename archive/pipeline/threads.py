"""The `submit` of `sync` and the watcher: plain threads, which decide nothing."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from .graph import Stage, Submit


@contextmanager
def on_threads(count: int) -> Iterator[Submit]:
    """Threads take tasks in order, and a task waits only for earlier ones, so they cannot deadlock."""
    executor = ThreadPoolExecutor(count)

    def submit(stage: Stage, *arguments: Any, wait_for: Sequence[Future[Any]]) -> Future[Any]:
        def run() -> Any:
            for earlier in wait_for:
                earlier.result()
            return stage(*arguments)

        return executor.submit(run)

    try:
        yield submit
    finally:
        executor.shutdown(cancel_futures=True)
