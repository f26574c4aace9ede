"""The worker's end of a socket to a child."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any

from aioqueue._runtime.children import messages


class Channel(asyncio.Protocol):
    """What is sent before it is open waits for that."""

    def __init__(self, on_message: Callable[[Any], None], on_hang_up: Callable[[], None]) -> None:
        self._socket, self.far_end = socket.socketpair()
        self._on_message = on_message
        self._on_hang_up = on_hang_up
        self._received, self._unsent = bytearray(), bytearray()
        self._transport: Any = None

    async def open(self) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=self._socket)

    def send(self, message: object) -> None:
        encoded = messages.encode(message)
        if self._transport is None:
            self._unsent += encoded
        elif not self._transport.is_closing():
            self._transport.write(encoded)

    def close(self) -> None:
        self.far_end.close()
        if self._transport:
            self._transport.abort()
        else:
            self._socket.close()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.write(bytes(self._unsent))

    def data_received(self, data: bytes) -> None:
        self._received += data
        for message in messages.take_from(self._received):
            self._on_message(message)

    def connection_lost(self, error: Exception | None) -> None:
        self._on_hang_up()
