"""Connections to DuckDB that have its SQLite extension.

DuckDB checks the extension's signature, which takes a quarter of a report's time. So the SHA-256 of the file that
passed is kept. Each process hashes the file while DuckDB loads, and any other content must pass that check again.
"""

import importlib.util
import mmap
import threading
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..store import memo

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SETTINGS = (
    # Threads would each scan through a connection of their own, and so might see different commits.
    "sqlite_disable_multithreaded_scans = true",
    # Inlining a CTE that is read twice copies its scans, and copying a scan of SQLite is an internal error.
    "disabled_optimizers = 'cte_inlining'",
    "TimeZone = 'UTC'",
)
_LOADED = threading.Event()  # Once it is, its code stays in this process.


def quoted(value: object) -> str:
    return "'{}'".format(str(value).replace("'", "''"))


def _file() -> Path:
    spec = importlib.util.find_spec("duckdb_extension_sqlite_scanner")
    package = Path((spec and spec.origin) or "").parent
    return max(package.glob("extensions/*/sqlite_scanner.duckdb_extension"))


def load_script() -> str:
    """Return the SQL that loads the extension from its installed package."""
    return f"LOAD {quoted(_file())};\n" + "".join(f"SET {setting};\n" for setting in _SETTINGS)


def connect(root: Path, config: dict[str, Any]) -> "DuckDBPyConnection":
    if _LOADED.is_set():
        return _connect(config, has_passed=True)
    digest = _digest_while_importing()
    has_passed = bool(memo.recall(root, "extension", digest))
    db = _connect(config, has_passed)
    if not has_passed:
        memo.keep(root, "extension", digest, True)
    _LOADED.set()
    return db


def _digest_while_importing() -> str:
    digest = sha256()
    with _file().open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        hashing = threading.Thread(target=digest.update, args=(content,))
        hashing.start()
        try:
            importlib.import_module("duckdb")
        finally:
            hashing.join()
    return digest.hexdigest()


def _connect(config: dict[str, Any], has_passed: bool) -> "DuckDBPyConnection":
    import duckdb

    fixed = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    db = duckdb.connect(config=config | fixed | {"allow_unsigned_extensions": has_passed})
    db.execute(f"{load_script()}SET allow_unsigned_extensions = false; SET enable_progress_bar = false")
    return db
