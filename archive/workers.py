"""Child processes that run the calls they are sent: for stages, for DuckDB, and for Prefect's
server.

multiprocessing would not do: a fork copies the locks of Prefect's threads, and a spawn runs the
user's script again.
"""

import gc
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from .errors import StalledError, location

logger = logging.getLogger(__name__)
T = TypeVar("T")

_EXIT_SECONDS = 10
# Each batch needs the memory that the last one freed. glibc would hand it back, and fault every
# page in again. With one arena, that holds whichever thread freed it.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(12 << 20), "MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_ARENA_MAX": "1"}
# There is a worker for each core already. Arrow loads NumPy where that is installed, whose idle threads would spin.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
# Arrow and Polars would each keep what they free in an allocator of their own, which nothing else can use.
_SHARED_MEMORY = {"ARROW_DEFAULT_MEMORY_POOL": "system", "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}
_cleanups: set[Callable[[], object]] = set()


class Request(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    is_observed: bool


class Outcome(NamedTuple):
    """The result of a call, or its error, in a form that can be sent."""

    value: Any = None
    error: Exception | None = None

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class Notice(NamedTuple):
    """A call of one of the observer's methods."""

    method: str
    arguments: tuple[Any, ...]


class Worker:
    """One child, which runs one call at a time.

    It ends with its parent, and so does all that it started.
    """

    def __init__(
        self, environment: Mapping[str, str] | None = None, folder: Path | None = None, log: IO[bytes] | None = None
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=folder,
            env={**_MALLOC, **_ONE_THREAD, **_SHARED_MEMORY, **(os.environ if environment is None else environment)},
            start_new_session=True,  # So that it does not hear Ctrl-C: its parent decides when to stop.
        )
        self.pid = self._process.pid
        self._is_closed = False
        self._has_timed_out = False
        logger.debug("Started worker process %d", self.pid)

    def call(
        self, function: Callable[..., T], *arguments: Any, timeout: float | None = None, observer: object = None
    ) -> T:
        """Run the function in the child.

        With an `observer`, it gets a stand-in for that as its last argument.
        """
        request = pickle.dumps(Request(function, arguments, observer is not None))
        timer = threading.Timer(timeout or threading.TIMEOUT_MAX, self._time_out)
        timer.daemon = True
        timer.start()
        try:
            reply = self._exchange(request)
            while isinstance(reply, Notice):
                getattr(observer, reply.method)(*reply.arguments)
                reply = self._exchange(b"")
        except BaseException:
            self.close()  # Its reply would otherwise be taken for that of the next call.
            if self._has_timed_out:
                raise StalledError(f"It ran for more than {timeout:g} seconds, and was stopped.") from None
            raise
        finally:
            timer.cancel()
        result: T = reply.result()
        return result

    def _exchange(self, request: bytes) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.close()
            raise BrokenExecutor(f"A worker process ended with status {self.exit_status}.") from None

    def _time_out(self) -> None:
        self._has_timed_out = True
        _end_with_children(self.pid)

    @property
    def exit_status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def end(self) -> None:
        """End it at once. Any moment is a safe one."""
        if not self._is_closed:
            self._is_closed = True
            _end_with_children(self.pid)

    def close(self) -> None:
        """End it, and wait until it has gone."""
        self.end()
        # One that waits on a dead drive ends only when that answers.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


class Pool:
    """Gives each call a worker.

    It starts one when none is idle, up to `size`. Further calls wait: more workers than cores would only cost memory.
    A new worker runs `prepare` before its first call.
    """

    def __init__(self, size: int, prepare: Callable[[], object] | None = None) -> None:
        self.size = size
        self._prepare = prepare
        self._free = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._started: list[Worker] = []
        self._idle: list[Worker] = []
        self._last_ran: dict[Worker, Callable[..., Any]] = {}
        self._is_closed = False

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None) -> T:
        with self._free:
            worker = self._take(function)
            try:
                if self._prepare and worker not in self._last_ran:
                    worker.call(self._prepare, timeout=timeout)
                return worker.call(function, *arguments, timeout=timeout)
            finally:
                if worker.exit_status is None:  # Otherwise a retry gets a new one.
                    with self._lock:
                        self._last_ran[worker] = function
                        self._idle.append(worker)

    def start(self, count: int) -> None:
        """Start this many workers, which then prepare while the caller goes on."""

        def start_one() -> None:
            with suppress(Exception):  # A call that needs what failed here will fail too, and say why.
                self.call(os.getpid, timeout=None)

        for _ in range(count):
            threading.Thread(target=start_one, daemon=True).start()

    def _take(self, function: Callable[..., Any]) -> Worker:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if not self._idle:
                self._started.append(Worker())
                return self._started[-1]
            # One that has run this function has its modules loaded, and its memory in place.
            worker = max(self._idle, key=lambda idle: self._last_ran[idle] is function)
            self._idle.remove(worker)
            return worker

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._started:  # A process takes a while to give its memory back.
            worker.end()
        for worker in self._started:
            worker.close()


def _end_with_children(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        # macOS refuses to signal a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def outcome_of(call: Callable[[], Any]) -> Outcome:
    try:
        return Outcome(call())
    except Exception as error:
        frames = "".join(traceback.format_tb(error.__traceback__))
        error.add_note(f"In a worker process:\n{frames}")
        vars(error)["location_in_worker"] = location(error)
        return Outcome(error=error)


def on_parent_exit(cleanup: Callable[[], object]) -> None:
    """In a worker: have this run if the parent ends without closing it."""
    _cleanups.add(cleanup)


class _ObserverStandIn:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies

    def __getattr__(self, method: str) -> Callable[..., None]:
        return lambda *arguments: _send(self._replies, Notice(method, arguments))


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, protocol=5))
    pipe.flush()


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """The pipes to the parent, moved to where no library or further child can read or write them."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def _listen(pipe: IO[bytes], requests: "queue.SimpleQueue[Request]") -> None:
    """The pipe closes when the parent ends, however it ends.

    The lock ends with it, so no writer may live on.
    """
    try:
        while True:
            requests.put(pickle.load(pipe))
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
    finally:
        for cleanup in _cleanups:
            cleanup()
        _end_with_children(os.getpid())


def serve() -> None:
    """The main function of a worker process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000, 20, 20)  # Rows are many, and hold no cycles.
    if os.environ.get("THREADKEEP_VERBOSE"):
        logging.basicConfig(format=f"[{os.getpid()}] %(name)s: %(message)a")
        logging.getLogger("threadkeep").setLevel(logging.DEBUG)
    pipe, replies = _take_standard_streams()
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    try:
        while True:
            function, arguments, is_observed = requests.get()
            if is_observed:
                arguments = (*arguments, _ObserverStandIn(replies))
            _send(replies, outcome_of(partial(function, *arguments)))
    except BrokenPipeError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # An orderly exit would wait for the thread that reads the pipe.
