"""Access control and security headers for every request.

There is no cookie: a browser sends cookies to every port of a host, so any other local server would
be handed it. The page keeps the token in its own origin's storage, and sends it as a header.
"""

import logging
import os
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...archive.errors import UsageError

logger = logging.getLogger(__name__)

MOST_BODY_BYTES = 1 << 20
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
# These need no token, as they hold no user text. The last three give the reader's empty frame.
_PUBLIC = re.compile(r"/healthz|/metrics|/static/\w+/[\w.-]+|/|/dashboard|/s/[^/]+")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def choose_token() -> str:
    """Return the token that THREADKEEP_TOKEN sets, or else a new random one."""
    token = os.environ.get("THREADKEEP_TOKEN") or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[\w-]{16,200}", token, re.ASCII):
        raise UsageError("THREADKEEP_TOKEN must be 16 to 200 letters, digits, hyphens or underscores.")
    return token


class Guard:
    """ASGI middleware that refuses requests from other sites or without the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope))
        responder = refusal or self.app
        await responder(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        """Return the response that refuses a request, or None if it may go on."""
        headers = request.headers
        host = headers.get("host", "")
        # Any port will do, for an SSH tunnel. It is the name that a rebinding attack cannot forge.
        if not _LOOPBACK.fullmatch(host):
            return _refuse(403, "This server answers only to 127.0.0.1 and localhost.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refuse(403, "Requests from other sites are refused.")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        given = bearer or request.query_params.get("token", "")
        request.state.has_token = secrets.compare_digest(given.encode(), self.token)
        if not (request.state.has_token or _PUBLIC.fullmatch(request.scope["path"])):
            return _refuse(
                401,
                "Open the address that `threadkeep serve` printed last. It holds the token, "
                "and each restart changes that, unless `THREADKEEP_TOKEN` sets one.",
            )
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return _refuse(413, "A request must state its length, of 1 MiB at most.")
        return None


def _refuse(status: int, reason: str) -> Response:
    logger.debug("Refused a request with %d: %s", status, reason)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": reason}, status, headers)
