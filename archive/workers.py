"""A child process that runs the calls it is sent, one at a time.

multiprocessing would not do: a fork copies the locks of Prefect's threads, and a spawn runs the user's script again.
"""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from typing import IO, Any, TypeVar

T = TypeVar("T")
_EXIT_SECONDS = 10
# Each batch needs the memory that the last one freed. glibc would hand it back, and fault every page in again.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(128 << 20), "MALLOC_MMAP_THRESHOLD_": str(16 << 20)}


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
        # In a session of its own, it does not hear Ctrl-C: its parent decides when to stop.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env={**_MALLOC, **os.environ},
        )

    def call(self, function: Callable[..., T], *arguments: Any, observer: object = None) -> T:
        """With an `observer`, the function gets a stand-in for it as its last argument."""
        kind, value = self._exchange((function, arguments, observer is not None))
        while kind not in ("returned", "raised"):
            getattr(observer, kind)(*value)
            kind, value = self._exchange(None)
        if kind == "raised":
            raise value
        return value  # type: ignore[no-any-return]

    def _exchange(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            if request:
                _send(self._process.stdin, request)
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.close()
            raise BrokenExecutor(f"A worker process ended with status {self._process.returncode}.") from None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        """Ends it at once. Any moment is a safe one."""
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # One that waits on a dead drive ends only when that answers.
            self._process.wait(_EXIT_SECONDS)
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


class _StandIn:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies

    def __getattr__(self, method: str) -> Callable[..., None]:
        return lambda *arguments: _send(self._replies, (method, arguments))


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """The pipes to the parent, moved to where no library or further child can read or write them."""
    pipes = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(200_000, 20, 20)  # Rows are many and hold no cycles.
    requests, replies = take_standard_streams()
    calls = queue.SimpleQueue[Any]()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(1)  # The lock dies with the parent, so nothing that writes may outlive it.

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            function, arguments, observed = calls.get()
            _send(replies, outcome(partial(function, *arguments, *[_StandIn(replies)] * observed)))
    os._exit(1)


def outcome(call: Callable[[], Any]) -> tuple[str, Any]:
    """A result or an error, in a form that can be sent."""
    try:
        return "returned", call()
    except Exception as error:
        error.add_note("In a worker process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        return "raised", error
