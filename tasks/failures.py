"""Failures as Prefect may see them. It stores and logs every exception's text, and a bug's may quote a transcript."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

from ..archive.errors import ThreadkeepError
from ..archive.pipeline.retry_policy import STORAGE_ERRORS, is_transient

RETRY_DELAYS = [0.5, 2.0, 8.0]


class Withheld(Exception):
    original: Exception


@contextmanager
def withholding() -> Iterator[None]:
    try:
        yield
    except Withheld:
        raise
    except Exception as error:
        if isinstance(error, (ThreadkeepError, *STORAGE_ERRORS)):
            failure = Withheld(str(error))
        else:
            where = extract_tb(error.__traceback__)[-1]
            at = f"{type(error).__name__} at {Path(where.filename).name}:{where.lineno}"
            failure = Withheld(f"{at}. `threadkeep runs` has its message.")
        failure.original = error
        raise failure from None


def may_pass(task: Any, task_run: Any, state: Any) -> bool:
    """The retry condition. A bug, bad input or a full disk would only fail again."""
    return isinstance(state.data, Withheld) and is_transient(state.data.original)
