"""SQL for processes that also search: DuckDB runs in a child, which returns Arrow and can be stopped."""

import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from threadkeep.archive import errors

if TYPE_CHECKING:
    import pyarrow as pa

Parameters = Sequence[Any] | Mapping[str, Any] | None


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


class SqlChild:
    """Started at the first query and kept for the next. Queries take turns."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock = root, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def query(
        self, sql: str, parameters: Parameters = None, *, confined: bool = False, max_rows: int | None = None,
        timeout: float | None = None,
    ) -> "pa.Table":  # fmt: skip
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", "-m", __name__]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                self._stop = weakref.finalize(self, _stop, self._process)
            process = self._process
            assert process.stdin and process.stdout
            timer = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
            timer.daemon = True
            timer.start()
            try:
                _send(process.stdin, (self._root, sql, parameters, confined, max_rows))
                answer = pickle.load(process.stdout)
            except BaseException as error:
                self.close()
                if not isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    raise
                reason = f"ran for more than {timeout:g} seconds" if timeout and timer.finished.is_set() else "crashed"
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


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:
        pass


def _answer(root: Path, sql: str, parameters: Parameters, confined: bool, max_rows: int | None) -> "pa.Table":
    import pyarrow as pa

    from threadkeep.archive.analytics import engine

    # A connection for each query holds no snapshot open between them, and follows a rebuild.
    with engine.connect(root, sql, confined=confined) as db:
        engine.check_is_query(db, sql)
        reader = db.execute(sql, parameters).to_arrow_reader(100_000 if max_rows is None else max_rows + 1)
        batches, rows = [], 0
        for batch in reader:
            batches.append(batch)
            if max_rows is not None and (rows := rows + len(batch)) >= max_rows:
                break
        return pa.Table.from_batches(batches, reader.schema).slice(0, max_rows)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    with suppress(EOFError, BrokenPipeError):
        while True:
            request = pickle.load(sys.stdin.buffer)
            try:
                answer = _answer(*request)
            except errors.ThreadkeepError as error:
                answer = error
            except OSError as error:  # How Arrow passes on an error that comes midway through the rows.
                answer = errors.ThreadkeepError(str(error))
            _send(sys.stdout.buffer, answer)


if __name__ == "__main__":
    _serve()
