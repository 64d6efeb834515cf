"""SQL for processes that also search: DuckDB runs in a child, which can be stopped and ends with its parent."""

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from .. import errors
from . import confinement, engine, read_only
from .engine import Parameters as Parameters

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
_OUT_OF_MEMORY = 86  # The child's exit status.


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


class SqlChild:
    """Started at the first query and kept for the next. Queries take turns."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock = root, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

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
            max_rows, timeout = confinement.ROWS if max_rows is None else max_rows, timeout or confinement.SECONDS
        return self.call(_table, sql, parameters, confined, max_rows, timeout=timeout)

    def rows(self, sql: str, parameters: Parameters = None) -> list[engine.Row]:
        return self.call(engine.rows, sql, parameters)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """Run `function(root, *arguments)` in the child."""
        request = pickle.dumps((function, (self._root, *arguments)))
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", str(self._root)]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                self._stop = weakref.finalize(self, _stop, self._root, self._process)
            process = self._process
            assert process.stdin and process.stdout
            timer = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
            timer.daemon = True
            began = time.monotonic()
            timer.start()
            try:
                _send(process.stdin, request)
                answer: T = pickle.load(process.stdout)
            except BaseException as error:
                self.close()
                if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    raise
                reason = "needed too much memory" if process.returncode == _OUT_OF_MEMORY else "crashed"
                if timeout and time.monotonic() - began >= timeout:
                    reason = f"ran for more than {timeout:g} seconds"
                raise errors.ThreadkeepError(f"The query {reason}, and was stopped.") from None
            finally:
                timer.cancel()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._process:
            self._stop()
            self._process = None


def _stop(root: Path, process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:
        pass
    _clear_spill(root, process.pid)


def _clear_spill(root: Path, process: int) -> None:
    shutil.rmtree(engine.spill_folder(root, process), ignore_errors=True)


def _table(root: Path, sql: str, parameters: Parameters, confined: bool, max_rows: int | None) -> "pa.Table":
    import pyarrow as pa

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
            reader = db.execute(sql, parameters).to_arrow_reader(100_000 if max_rows is None else max(max_rows, 1))
            batches, rows = [], 0
            for batch in reader:
                batches.append(batch)
                if max_rows is not None and (rows := rows + len(batch)) >= max_rows:
                    break
            table = pa.Table.from_batches(batches, reader.schema).slice(0, max_rows)
    finally:
        finished.set()
    if confined and table.nbytes > confinement.RESULT_BYTES:
        raise errors.UsageError(f"The answer is over {confinement.RESULT_BYTES >> 20} MiB. Ask for less.")
    return table


def _guard_memory(finished: threading.Event) -> None:
    """DuckDB's memory limit leaves out the answer, and some functions' working space."""
    if sys.platform != "win32":
        import resource

        def peak() -> int:
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

        most = peak() + confinement.MEMORY_BYTES * 5 // 4
        while not finished.wait(0.02):
            if peak() > most:
                os._exit(_OUT_OF_MEMORY)


def _listen(requests: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes when the parent ends, however it ends, and this thread sees that in mid-query."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        _clear_spill(Path(sys.argv[1]), os.getpid())
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        while True:
            function, arguments = pickle.loads(requests.get())
            try:
                answer = function(*arguments)
            except errors.ThreadkeepError as error:
                answer = error
            except OSError as error:  # Arrow passes on an error in mid-answer as an OSError.
                answer = errors.ThreadkeepError(str(error))
            _send(sys.stdout.buffer, answer)
    except BrokenPipeError:
        pass
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)  # An orderly exit would wait for the thread that holds standard input.
