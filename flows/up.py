"""`threadkeep up`, as its own process sees it. This loads no Prefect."""

import time
from collections.abc import Callable
from pathlib import Path

from filelock import Timeout

from ..archive.errors import ThreadkeepError
from ..archive.store.files import make_folder, write_durably
from ..archive.store.history import KEPT_DAYS
from ..archive.zones import zone_name
from ..schemas.operations import PrefectServer
from . import server, server_process

_SUPERVISE_SECONDS = 2


def up(root: Path, port: int, on_ready: Callable[[PrefectServer], None]) -> None:
    """Run Prefect's server, its UI and a worker, until this process is interrupted."""
    home = server.home_of(root)
    note, lock = server.announcement(root)
    zone = zone_name(root)
    environment = {
        "THREADKEEP_ARCHIVE": str(root),
        "PREFECT_SERVER_UI_API_URL": "/api",  # The page's own origin, be that localhost or 127.0.0.1.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),  # By default, it is inside the installed package.
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": f"P{KEPT_DAYS}D",
        "PREFECT_WORKER_QUERY_SECONDS": "5",
    }
    make_folder(home)
    try:
        lock.acquire(timeout=1)  # Others take it for an instant, to see whether we run.
    except Timeout:
        raise ThreadkeepError("`threadkeep up` already runs for this archive; see `threadkeep env`.") from None
    try:
        note.unlink(missing_ok=True)
        with server.started(root, _password(home), is_temporary=False, port=port, environment=environment) as started:
            started.wait_until_ready()
            started.call(_start_worker, root, zone)
            write_durably(note, [started.address.model_dump_json().encode()])
            try:
                on_ready(started.address)
                while started.call(_supervise):
                    time.sleep(_SUPERVISE_SECONDS)
            finally:
                note.unlink(missing_ok=True)
        raise ThreadkeepError(f"Prefect's server or worker stopped; see {started.log}.")
    finally:
        lock.release()


def _start_worker(root: Path, zone: str) -> None:
    """Runs in the server's process."""
    from . import supervisor  # It loads Prefect.

    supervisor.start(root, zone)


def _supervise() -> bool:
    """Runs in the server's process. False once the server or its worker has ended."""
    from . import supervisor  # It loads Prefect.

    return server_process.is_running() and supervisor.look_after_runs()


def _password(home: Path) -> str:
    """The server's password. It is kept, so that a browser stays signed in."""
    path = home / "password"
    if not (path.exists() and path.read_text("utf-8").strip()):
        write_durably(path, [server.new_password().encode()])
    return path.read_text("utf-8").strip()
