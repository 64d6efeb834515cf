"""Which errors of a batch are temporary, so that trying again can help, and how they are described."""

import errno
import sqlite3
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

import apsw

from ..errors import ThreadkeepError

STORAGE_ERRORS = (OSError, sqlite3.Error, apsw.Error, BrokenExecutor)
_LASTING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
_PLACE = "In the stage "


def should_retry(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        name: str = getattr(error, "sqlite_errorname", "")
        return name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR"))
    if isinstance(error, OSError):
        return error.errno not in _LASTING
    return isinstance(error, apsw.BusyError | apsw.LockedError | apsw.IOError | BrokenExecutor)


def is_safe_to_show(error: BaseException) -> bool:
    """Whether the error's message is sure to quote no transcript."""
    if isinstance(error, sqlite3.Error):
        # Those that Python's module raises, unlike SQLite's own, may quote a row.
        return hasattr(error, "sqlite_errorname")
    return isinstance(error, (ThreadkeepError, *STORAGE_ERRORS))


@contextmanager
def naming(stage: str, database: str) -> Iterator[None]:
    """Note on an error where it happened. SQLite's own messages name no file."""
    try:
        yield
    except Exception as error:
        is_sqlite = isinstance(error, sqlite3.Error | apsw.Error)
        error.add_note(f"{_PLACE}{stage}, on {database}" if is_sqlite else f"{_PLACE}{stage}")
        raise


def with_place(error: BaseException, message: str) -> str:
    """The message, after the stage and the database that the error has noted."""
    places = [note for note in getattr(error, "__notes__", ()) if note.startswith(_PLACE)]
    return f"{places[0]}: {message}" if places else message


def describe(error: BaseException) -> str:
    """For the user's own eyes: a bug's message may quote a transcript."""
    if not isinstance(error, Exception):
        return "Interrupted."
    message = str(error) if isinstance(error, ThreadkeepError) else f"{type(error).__name__}: {error}"
    return with_place(error, message).encode("utf-8", "backslashreplace").decode()
