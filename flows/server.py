"""The Prefect servers that we start: on loopback, behind a password, and never outliving us. This loads no Prefect."""

import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from ..archive.errors import ThreadkeepError
from ..archive.store.files import make_folder, private
from ..schemas.operations import PrefectServer

Kind = Literal["temporary", "lasting"]
STOP_SECONDS = 30


def home_of(root: Path) -> Path:
    return root / "prefect"


def new_password() -> str:
    return f"threadkeep:{secrets.token_urlsafe(24)}"


def private_environment(root: Path, password: str) -> dict[str, str]:
    """By default Prefect obeys the user's profile and sends analytics, and its server obeys any user or web page."""
    unproxied = ",".join(filter(None, ("127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY"))))
    return {name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")} | {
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
    """Its process says its port as soon as it has one, and says "ready" once it has started."""

    def __init__(self, process: "subprocess.Popen[bytes]", password: str, log: Path) -> None:
        self.process, self.log = process, log
        url = f"http://127.0.0.1:{self._next_line()}"
        self.address = PrefectServer(ui_url=url, api_url=f"{url}/api", password=password)

    def wait_until_ready(self) -> None:
        self._next_line()

    def _next_line(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline().decode().strip()
        if line.isdigit() or line == "ready":
            return line
        raise ThreadkeepError(
            line
            or f"Prefect's server did not start; see {self.log}. That folder holds only past runs, and can be "
            "deleted. `threadkeep sync` needs no server."
        )


@contextmanager
def started(root: Path, kind: Kind, password: str, port: int = 0, **environment: str) -> Iterator[Server]:
    home = home_of(root)
    make_folder(home)
    log = home / ("server.log" if kind == "temporary" else "up.log")
    command = [sys.executable, "-P", "-m", "threadkeep.flows.server_process", kind, str(port)]
    with open(log, "wb", opener=private) as file:
        # The server ends when its standard input closes, so it cannot outlive us however we end.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=file,
            cwd=home,
            start_new_session=True,
            env=private_environment(root, password) | environment,
        )
    try:
        yield Server(process, password, log)
    finally:
        try:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=STOP_SECONDS)
        finally:
            if process.returncode != 0:
                end_group(process.pid)
                process.wait()


def end_group(leader: int) -> None:
    """End a server's process and all that it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies.
            os.killpg(leader, signal.SIGKILL)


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
