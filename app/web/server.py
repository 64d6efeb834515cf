"""The web application, and the server that runs it."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from threading import Thread

import uvicorn
from fastapi import APIRouter, BackgroundTasks, FastAPI, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from ...archive.errors import NotFoundError, UsageError
from ...archive.zones import chosen_zone
from ..api import Archive
from . import api, assets, dashboard_parts, metrics, parts
from .guard import Guard
from .rendering import ZONE, render

_ERROR_STATUS: dict[type, int] = {NotFoundError: 404, UsageError: 400}
_frame = APIRouter(include_in_schema=False)


@_frame.get("/")
@_frame.get("/dashboard")
@_frame.get("/s/{session}")
def frame(request: Request, afterwards: BackgroundTasks) -> HTMLResponse:
    """Serve the empty frame, even without the token: a reload cannot send it, but the frame's
    script can.
    """
    archive = request.app.state.archive
    has_token = request.state.has_token
    if "session" not in request.path_params and request.query_params.keys() <= {"token"}:
        afterwards.add_task(_draw_ahead, archive, "overview")
    # Without a pulse to compare with, the page looks once for what changed while it loaded.
    pulse = parts.pulse_of(archive) if has_token else None
    return render("frame", 200 if has_token else 401, has_token=has_token, pulse=pulse, assets=assets.folder())


async def _error_response(_: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, _ERROR_STATUS.get(type(error), 503))


async def _invalid_request_response(_: Request, error: RequestValidationError) -> Response:
    """Say what is wrong with a request.

    FastAPI would repeat the input, which may not be valid Unicode.
    """
    faults = [{name: fault[name] for name in ("loc", "msg", "type")} for fault in error.errors()]
    return JSONResponse({"detail": faults}, 422)


def create_app(archive: Archive, token: str) -> ASGIApp:
    app = FastAPI(
        title="Threadkeep",
        version=version("threadkeep"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        exception_handlers={RequestValidationError: _invalid_request_response},
        # Where the environment names an OpenTelemetry collector, it would be sent what was searched
        # for.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    for failure in metrics.FAILURES:
        app.add_exception_handler(failure, _error_response)
    app.state.archive = archive
    app.state.sql_turn = asyncio.Lock()
    # This only tells the OpenAPI description about the token. Guard checks it.
    app.include_router(api.router, dependencies=[Security(HTTPBearer(auto_error=False))])
    for router in (metrics.router, parts.router, assets.router, _frame):
        app.include_router(router)
    return Guard(app, token)


def run(archive: Archive, listener: socket.socket, token: str) -> None:
    """Serve on `listener` until interrupted."""
    with suppress(KeyboardInterrupt):
        _server(archive, token).run([listener])


@contextmanager
def running(archive: Archive, listener: socket.socket, token: str) -> Iterator[None]:
    """Serve on `listener` in a thread, until the block ends."""
    server = _server(archive, token)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def _server(archive: Archive, token: str) -> uvicorn.Server:
    Thread(target=_draw_ahead, args=(archive, "overview", "activity_cards"), daemon=True).start()
    # No access log: addresses hold the token and what was searched for.
    config = uvicorn.Config(
        create_app(archive, token),
        lifespan="off",
        ws="none",
        access_log=False,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def _draw_ahead(archive: Archive, *pages: dashboard_parts.Page) -> None:
    """Draw these parts of the dashboard now, while the browser is still getting ready to ask for them."""
    with suppress(Exception):  # Stopping the server may cut it off anywhere.
        ZONE.set(chosen_zone(archive.root))
        for page in pages:
            dashboard_parts.page(archive, {}, show=page)
