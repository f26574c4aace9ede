"""The listening socket of an HTTP server."""

import socket

from aioqueue._core.errors import ConfigError


def listen(server: str, host: str, port: int) -> socket.socket:
    """`server` names it in the error."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(
            f"{server} cannot listen on {host} port {port}: {error.strerror}"
        ) from None
    # asyncio sets this only on its own sockets, and without it each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
