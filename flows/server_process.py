"""Prefect's server, inside the worker process that `server.started` gives it.

That calls these functions in order.
"""

import gc
import logging
import os
import socket
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ..archive import loopback
from . import quick_start

logger = logging.getLogger(__name__)
_started: Future[Any] = Future()  # The uvicorn server, once it answers.
_ended = threading.Event()


def listen(port: int, is_temporary: bool, is_quick: bool) -> int:
    """Begin to start the server, and return its port at once, so that the client can load
    meanwhile.
    """
    os.umask(0o077)
    listener = loopback.listen([port])
    threading.Thread(target=_run, args=(listener, is_temporary, is_quick), daemon=True).start()
    return int(listener.getsockname()[1])


def wait_until_ready() -> bool:
    """False if it could not start."""
    return _started.result() is not None


def is_running() -> bool:
    return not _ended.is_set()


def stop() -> None:
    """Stop in good order, so that the last task runs are written."""
    server = _started.result() if _started.done() else None
    if server:
        server.should_exit = True
        _ended.wait()


def _run(listener: socket.socket, is_temporary: bool, is_quick: bool) -> None:
    try:
        _serve(listener, is_temporary, is_quick)
    except BaseException:
        logger.exception("Prefect's server failed")
    finally:
        _ended.set()
        if not _started.done():
            _started.set_result(None)


def _serve(listener: socket.socket, is_temporary: bool, is_quick: bool) -> None:
    gc.disable()  # Starting makes millions of objects that all live on.
    database = Path(os.environ["PREFECT_HOME"]) / "prefect.db"
    is_migrated = is_quick and quick_start.prepare_database(database)
    os.environ |= {
        "PREFECT_API_URL": f"http://127.0.0.1:{listener.getsockname()[1]}/api",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": str(not is_migrated),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",  # It would import every integration.
        "PREFECT_SERVER_UI_ENABLED": str(not is_temporary),
    }
    if is_temporary and is_quick:
        os.environ |= quick_start.TEMPORARY_SETTINGS
    # Prefect reads its settings as it is imported.
    import uvicorn
    from prefect.server.api.server import create_app

    from .busy_retry import RetryWhenBusy

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                if not is_migrated:
                    quick_start.mark_migrated(database)
                gc.freeze()
                gc.set_threshold(50_000)
                gc.enable()
                _started.set_result(self)

    app = quick_start.temporary_app() if is_temporary and is_quick else create_app()
    config = uvicorn.Config(RetryWhenBusy(app), log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    Server(config).run([listener])
