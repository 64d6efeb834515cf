"""A listening socket that only this machine can reach."""

import os
import socket

from .errors import ThreadkeepError


def listen(ports: list[int]) -> socket.socket:
    """Listen on the first of these ports that is free. Port 0 stands for any."""
    for port in ports:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
        else:
            # Otherwise each answer waits 40 ms for an ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise ThreadkeepError(f"Cannot listen on port {ports[-1]}: {reason}. Choose another with --port.")
