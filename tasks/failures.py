"""Errors as Prefect may see them.

It stores and logs the text of each, and that of a bug may quote a transcript.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..archive.errors import location
from ..archive.pipeline import retry_policy


class RedactedError(Exception):
    """Stands in for `original` inside Prefect."""

    original: Exception


@contextmanager
def redacting() -> Iterator[None]:
    try:
        yield
    except RedactedError:
        raise
    except Exception as error:
        if retry_policy.is_safe_to_show(error):
            message = str(error)
        else:
            message = f"{location(error)}. `threadkeep runs` has its message."
        redacted = RedactedError(retry_policy.with_place(error, message))
        redacted.original = error
        raise redacted from None


@contextmanager
def unredacted() -> Iterator[None]:
    """Raise errors as they first were, for code that is outside Prefect again."""
    try:
        yield
    except RedactedError as redacted:
        raise redacted.original from redacted.original.__cause__


def should_retry(task: Any, task_run: Any, state: Any) -> bool:
    """The retry condition of every task. A bug, bad input or a full disk would only fail again."""
    return isinstance(state.data, RedactedError) and retry_policy.should_retry(state.data.original)
