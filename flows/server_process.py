"""A server's own process: Prefect's app, started as quickly as it can be. It ends when its standard input closes."""

import gc
import os
import socket
import sys
import threading
from pathlib import Path
from typing import IO, Any

from ..archive.workers import take_standard_streams
from . import database

_SERVICES = "PREFECT_SERVER_SERVICES_"
# A temporary server has one client, no UI and no automations. It writes task runs in bulk, and the last as it stops.
_TEMPORARY = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_EVENTS_STREAM_OUT_ENABLED": "false",
    f"{_SERVICES}TRIGGERS_ENABLED": "false",
    f"{_SERVICES}EVENT_PERSISTER_ENABLED": "false",
    f"{_SERVICES}TASK_RUN_RECORDER_BATCH_SIZE": "5000",
    f"{_SERVICES}TASK_RUN_RECORDER_FLUSH_INTERVAL": "30",
}
_TEMPORARY_ROUTERS = ("flows", "flow_runs", "task_runs", "logs", "artifacts", "events", "csrf_token", "admin", "root")


def _temporary_app() -> Any:
    from prefect.server import api
    from prefect.server.api import server

    # The first request builds every route that is mounted.
    server.API_ROUTERS = tuple(getattr(api, name).router for name in _TEMPORARY_ROUTERS)
    return server.create_app(ephemeral=True)


def _say(parent: IO[bytes], line: object) -> None:
    parent.write(f"{line}\n".encode())
    parent.flush()


def _end_everything() -> None:
    from .server import end_group

    end_group(os.getpid())


def main(is_temporary: bool, port: int) -> None:
    os.umask(0o077)
    from_parent, to_parent = take_standard_streams()
    try:
        listener = socket.create_server(("127.0.0.1", port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms for an ACK.
    except OSError as error:
        _say(to_parent, f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port.")
        return
    port = listener.getsockname()[1]
    _say(to_parent, port)
    ready, orphaned = threading.Event(), threading.Event()

    def end_with_parent() -> None:
        from_parent.read()
        orphaned.set()
        if not ready.is_set():
            _end_everything()

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()  # Starting makes millions of objects that all live on.
    home = Path(os.environ["PREFECT_HOME"])
    is_current = database.prepare(home / "prefect.db")
    os.environ |= (_TEMPORARY if is_temporary else {}) | {
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": str(not is_current),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",  # It would import every integration.
    }
    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                if not is_current:
                    database.mark_current(home / "prefect.db")
                gc.freeze()
                gc.set_threshold(50_000)
                gc.enable()
                threading.Thread(target=attend, daemon=True).start()

    def attend() -> None:
        def announce() -> None:
            ready.set()
            _say(to_parent, "ready")

        try:
            if is_temporary:
                announce()
                orphaned.wait()
            else:
                from . import serving

                serving.work(home, announce, orphaned)
        finally:
            server.should_exit = True

    app = _temporary_app() if is_temporary else create_app()
    server = Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))
    server.run([listener])
    if not is_temporary:
        _end_everything()


if __name__ == "__main__":
    main(sys.argv[1] == "temporary", int(sys.argv[2]))
    os._exit(0)  # Tearing down the interpreter would take longer than stopping the server did.
