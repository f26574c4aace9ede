"""Decides which address asyncpg connects to, while asyncpg goes on knowing the host by name."""

import asyncio
import ipaddress
import socket
from ssl import SSLContext
from typing import Any

import anyio.to_thread


class Dialer:
    """Stands in for the event loop in `asyncpg.connect`, which has no other way to be told.

    The name still serves for TLS and the password file. The loop's own look-up would wait for
    the default executor, which jobs can fill.
    """

    def __init__(self, address: str | None) -> None:
        self.has_dialed = False
        """Until then, whatever fails is in the configuration."""
        self._address = address
        self._loop = asyncio.get_running_loop()
        # Each statement calls these, so they skip __getattr__.
        self.time, self.call_later = self._loop.time, self._loop.call_later

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)

    async def create_unix_connection(self, protocol: Any, path: str) -> Any:
        self.has_dialed = True
        return await self._loop.create_unix_connection(protocol, path)

    async def create_connection(
        self, protocol: Any, host: str, port: int, ssl: SSLContext | None = None
    ) -> Any:
        self.has_dialed = True
        tls: dict[str, Any] = {"ssl": ssl, "server_hostname": host} if ssl else {}
        *others, last = await _look_up(self._address or host)
        for address in others:
            try:
                return await self._loop.create_connection(protocol, address, port, **tls)
            except OSError as error:
                if isinstance(error, ValueError):  # reached, but its certificate is wrong
                    raise
        return await self._loop.create_connection(protocol, last, port, **tls)


async def _look_up(host: str) -> list[str]:
    try:
        return [str(ipaddress.ip_address(host))]
    except ValueError:
        found = await anyio.to_thread.run_sync(
            lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM),
            abandon_on_cancel=True,
            limiter=anyio.CapacityLimiter(1),  # the default one is shared with the application
        )
        return [str(address[0]) for *_, address in found]
