"""Which failures of a batch may pass, so that trying again can help."""

import errno
import sqlite3
from concurrent.futures import BrokenExecutor

import apsw

STORAGE_ERRORS = (OSError, sqlite3.Error, apsw.Error, BrokenExecutor)
_LASTING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


def is_transient(error: BaseException) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        return error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR"))
    if isinstance(error, OSError):
        return error.errno not in _LASTING
    return isinstance(error, apsw.BusyError | apsw.LockedError | apsw.IOError | BrokenExecutor)
