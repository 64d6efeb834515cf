"""`threadkeep up`, as its own process sees it. This loads no Prefect."""

from collections.abc import Callable
from pathlib import Path

from filelock import Timeout

from ..archive.errors import ThreadkeepError
from ..archive.store.files import make_folder, write_durably
from ..archive.store.history import KEPT_DAYS
from ..archive.zones import zone_name
from ..schemas.operations import PrefectServer
from . import server


def up(root: Path, port: int, on_ready: Callable[[PrefectServer], None]) -> None:
    """Until it is interrupted."""
    home, (note, lock) = server.home_of(root), server.announcement(root)
    environment = {
        "THREADKEEP_ARCHIVE": str(root),
        "THREADKEEP_SCHEDULE_ZONE": zone_name(root),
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
        with server.started(root, "lasting", _password(home), port, **environment) as started:
            started.wait_until_ready()
            write_durably(note, [started.address.model_dump_json().encode()])
            try:
                on_ready(started.address)
                started.process.wait()
            finally:
                note.unlink(missing_ok=True)
        raise ThreadkeepError(f"Prefect's server or worker stopped; see {started.log}.")
    finally:
        lock.release()


def _password(home: Path) -> str:
    """It lasts, so that a browser stays signed in."""
    path = home / "password"
    if not (path.exists() and path.read_text("utf-8").strip()):
        write_durably(path, [server.new_password().encode()])
    return path.read_text("utf-8").strip()
