"""Prefect's server answers 503 when its SQLite database is locked.

Its Python client tries again; its UI does not.
"""

import asyncio
import logging

from starlette.types import ASGIApp, Message, Receive, Scope, Send

logger = logging.getLogger(__name__)
DELAYS = (0.1, 0.3, 1.0, 3.0)
_BUSY = 503


class RetryWhenBusy:
    """Middleware that repeats such a request, whose transaction was rolled back, and logs that it
    did.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received: list[Message] = []
        for delay in (*DELAYS, None):
            if not await self._is_busy(scope, received, receive, send, is_last=delay is None):
                return
            logger.warning("The database was busy for %s %a", scope["method"], scope["path"])
            await asyncio.sleep(delay or 0)

    async def _is_busy(
        self, scope: Scope, received: list[Message], receive: Receive, send: Send, is_last: bool
    ) -> bool:
        """Make one attempt. A busy answer reaches the client only if the attempt is the last."""
        replay = iter(list(received))
        is_busy = False

        async def receive_again() -> Message:
            message = next(replay, None)
            if message is None:
                message = await receive()
                received.append(message)
            return message

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy = is_busy or message.get("status") == _BUSY
            if is_last or not is_busy:
                await send(message)

        try:
            await self._app(dict(scope), receive_again, send_unless_busy)
        except Exception:
            if not is_busy:  # Starlette raises the error that it has just answered for.
                raise
        return is_busy
