"""Prefect's temporary server, on loopback and behind a password, for the length of one command."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from threadkeep.archive.errors import ThreadkeepError
from threadkeep.archive.store.files import make_folder, private

START_SECONDS = 180


def private_environment(root: Path, password: str) -> dict[str, str]:
    """By default Prefect sends analytics, and its server obeys any local user or web page."""
    return {
        "PREFECT_HOME": str(root / "prefect"),
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",
    }


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]", port: int, password: str, log: Path) -> None:
        self._process, self._port, self._password, self._log = process, port, password, log

    def is_ready(self) -> bool:
        """It listens only once it has started."""
        if self._process.poll() is not None:
            raise ThreadkeepError(
                f"Prefect's server did not start; see {self._log}. `threadkeep sync` needs no server."
            )
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    @contextmanager
    def connected(self) -> Iterator[None]:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

        deadline = time.monotonic() + START_SECONDS
        while not self.is_ready():
            if time.monotonic() > deadline:
                raise ThreadkeepError(f"Prefect's server did not start in {START_SECONDS} seconds; see {self._log}.")
            time.sleep(0.02)
        url = f"http://127.0.0.1:{self._port}/api"
        with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: self._password}):
            try:
                yield
            finally:
                EventsWorker.drain_all(timeout=10)
                APILogWorker.drain_all(timeout=10)


@contextmanager
def temporary_server(root: Path) -> Iterator[Server]:
    """Enter it before Prefect is imported, which is when Prefect reads its settings."""
    password, home = f"threadkeep:{secrets.token_urlsafe(24)}", root / "prefect"
    make_folder(home)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    before = dict(os.environ)
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ.update(private_environment(root, password), PREFECT_LOGGING_LEVEL="CRITICAL")
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    command = [sys.executable, "-P", "-m", "threadkeep.flows.server_process", str(port)]
    with open(home / "server.log", "wb", opener=private) as log:
        # The server ends when its standard input closes, so it cannot outlive us however we end.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=home, start_new_session=True
        )
    try:
        yield Server(process, port, password, home / "server.log")
    finally:
        os.environ.clear()
        os.environ.update(before)
        try:
            process.communicate(timeout=15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
