"""SQL for processes that also search. DuckDB runs in a worker process, which can be stopped."""

import os
import shutil
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .. import workers
from ..errors import StalledError, ThreadkeepError, UsageError
from ..workers import Worker
from . import confinement, engine, read_only
from .engine import Parameters as Parameters

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
_OUT_OF_MEMORY = 86  # The worker's exit status.
_BATCH_ROWS = 100_000
_MEMORY_POLL_SECONDS = 0.02


class SqlChild:
    """Its worker is started at the first query and kept for the next. Queries take turns."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._worker: Worker | None = None

    def query(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        confined: bool = False,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> "pa.Table":
        if confined:
            max_rows = confinement.ROWS if max_rows is None else max_rows
            timeout = timeout or confinement.SECONDS
        return self.call(_table, sql, parameters, confined, max_rows, timeout=timeout)

    def rows(self, sql: str, parameters: Parameters = None) -> list[engine.Row]:
        return self.call(engine.rows, sql, parameters)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """Run `function(root, *arguments)` in the worker."""
        with self._lock:
            if self._worker is None or self._worker.exit_status is not None:
                self.close()
                self._worker = Worker()
                self._stop = weakref.finalize(self, _stop, self._root, self._worker)
            worker = self._worker
            try:
                return worker.call(partial(_run, function), self._root, *arguments, timeout=timeout)
            except StalledError:
                reason = f"ran for more than {timeout:g} seconds"
            except BrokenExecutor:
                reason = "needed too much memory" if worker.exit_status == _OUT_OF_MEMORY else "crashed"
            finally:
                if worker.exit_status is not None:
                    self.close()
        raise ThreadkeepError(f"The query {reason}, and was stopped.")

    def close(self) -> None:
        if self._worker:
            self._stop()
            self._worker = None


def _stop(root: Path, worker: Worker) -> None:
    worker.close()
    _clear_spill(root, worker.pid)


def _clear_spill(root: Path, process: int) -> None:
    shutil.rmtree(engine.spill_folder(root, process), ignore_errors=True)


@cache
def _clear_spill_at_exit(root: Path) -> None:
    workers.on_parent_exit(partial(_clear_spill, root, os.getpid()))


def _run(function: Callable[..., T], root: Path, *arguments: Any) -> T:
    _clear_spill_at_exit(root)
    try:
        return function(root, *arguments)
    except OSError as error:  # Arrow passes on an error in mid-answer as an OSError.
        raise ThreadkeepError(str(error)) from None


def _table(root: Path, sql: str, parameters: Parameters, confined: bool, max_rows: int | None) -> "pa.Table":
    sql, parameters = engine.encodable((sql, parameters))
    finished = threading.Event()
    if confined:
        threading.Thread(target=_guard_memory, args=(finished,), daemon=True).start()
    try:
        # A connection for each query holds no snapshot open between them, and follows a rebuild.
        with engine.connect(root, sql, spill=not confined) as db:
            read_only.check(db, sql)
            if confined:
                confinement.confine(db, sql)
            batch_rows = _BATCH_ROWS if max_rows is None else max(max_rows, 1)
            table = _first_rows(db.execute(sql, parameters).to_arrow_reader(batch_rows), max_rows)
    finally:
        finished.set()
    if confined and table.nbytes > confinement.RESULT_BYTES:
        raise UsageError(f"The answer is over {confinement.RESULT_BYTES >> 20} MiB. Ask for less.")
    return table


def _first_rows(reader: "pa.RecordBatchReader", max_rows: int | None) -> "pa.Table":
    import pyarrow as pa

    batches = []
    rows = 0
    for batch in reader:
        batches.append(batch)
        rows += len(batch)
        if max_rows is not None and rows >= max_rows:
            break
    return pa.Table.from_batches(batches, reader.schema).slice(0, max_rows)


def _guard_memory(finished: threading.Event) -> None:
    """End the worker if it grows too much. DuckDB's own limit leaves out the answer, and some functions' space."""
    if sys.platform != "win32":
        import resource

        unit = 1 if sys.platform == "darwin" else 1024

        def peak() -> int:
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

        limit = peak() + confinement.MEMORY_BYTES * 5 // 4
        while not finished.wait(_MEMORY_POLL_SECONDS):
            if peak() > limit:
                os._exit(_OUT_OF_MEMORY)
