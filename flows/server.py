"""The Prefect servers that we start: on loopback, behind a password, and never outliving us.

This loads no Prefect.
"""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from ..archive.errors import StalledError, ThreadkeepError
from ..archive.store.files import make_folder, private
from ..archive.workers import Worker
from ..schemas.operations import PrefectServer
from . import quick_start, server_process

T = TypeVar("T")
STOP_SECONDS = 30


def home_of(root: Path) -> Path:
    return root / "prefect"


def new_password() -> str:
    return f"threadkeep:{secrets.token_urlsafe(24)}"


def private_environment(root: Path, password: str) -> dict[str, str]:
    """Our environment for Prefect, which by default obeys the user's profile, any local user and
    any web page.
    """
    own_unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    unproxied = f"127.0.0.1,{own_unproxied}" if own_unproxied else "127.0.0.1"
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")}
    return inherited | {
        "PREFECT_HOME": str(home_of(root)),
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
    }


class Server:
    def __init__(self, worker: Worker, log: Path, password: str, port: int, is_temporary: bool) -> None:
        self.log = log
        self._worker = worker
        port = self.call(server_process.listen, port, is_temporary, quick_start.is_known_release())
        url = f"http://127.0.0.1:{port}"
        self.address = PrefectServer(ui_url=url, api_url=f"{url}/api", password=password)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a function in the server's process."""
        try:
            return self._worker.call(function, *arguments)
        except BrokenExecutor:
            raise ThreadkeepError(f"Prefect's server stopped; see {self.log}.") from None

    def wait_until_ready(self) -> None:
        if not self.call(server_process.wait_until_ready):
            raise ThreadkeepError(
                f"Prefect's server did not start; see {self.log}. That folder holds only past runs, and can be "
                "deleted. `threadkeep sync` needs no server."
            )


@contextmanager
def started(
    root: Path, password: str, *, is_temporary: bool, port: int = 0, environment: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Start a server in a worker process. It answers once `wait_until_ready` returns."""
    home = home_of(root)
    make_folder(home)
    log = home / ("server.log" if is_temporary else "up.log")
    with open(log, "wb", opener=private) as file:
        worker = Worker({**private_environment(root, password), **(environment or {})}, home, file)
    try:
        yield Server(worker, log, password, port, is_temporary)
    finally:
        try:
            with suppress(BrokenExecutor, StalledError):
                worker.call(server_process.stop, timeout=STOP_SECONDS)
        finally:
            worker.close()


def announcement(root: Path) -> tuple[Path, FileLock]:
    """Where `up` writes its address, and the lock that it holds for as long as the address is true."""
    return home_of(root) / "up.json", FileLock(home_of(root) / "up.lock", mode=0o600)


def running(root: Path) -> PrefectServer | None:
    """The server of `threadkeep up`, if it is ready."""
    note, lock = announcement(root)
    if note.exists():
        try:
            with lock.acquire(timeout=0):
                note.unlink(missing_ok=True)
        except Timeout:
            with suppress(FileNotFoundError):
                return PrefectServer.model_validate_json(note.read_bytes())
    return None


def replace_environment(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
