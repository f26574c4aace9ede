"""A TCP proxy on loopback, in front of PostgreSQL, that loses what it is told to."""

import asyncio
import ctypes
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass, field

_COMMITTED = b"Z\x00\x00\x00\x05I"  # ReadyForQuery, outside any transaction
_SO_ATTACH_FILTER = 26
_DROP_EVERY_PACKET = struct.pack("HBBI", 0x06, 0, 0, 0)  # the BPF program "return 0"


def as_element(value):
    """As it travels in an array."""
    return struct.pack("!i", len(value)) + value


CLAIM = b"2147483647}"
"""Marks a request that claims jobs: it is the last priority to scan."""


@dataclass
class Trap:
    """Cuts the first connection that carries `marker`.

    before: the request is lost. after: it commits, and its answer is lost. late: the client is
    cut off at once, and its request reaches the server when `release` is set.
    """

    when: str
    marker: bytes
    sprung: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)
    answered: asyncio.Event = field(default_factory=asyncio.Event)


class Link:
    """One client's connection."""

    def __init__(self, proxy, client, server):
        self.is_silent = False
        self._proxy = proxy
        self._from_client, self._to_client = client
        self._from_server, self._to_server = server
        self._trap = None
        self.port = self._to_server.get_extra_info("sockname")[1]

    async def relay(self):
        await asyncio.gather(
            self._pump(self._from_client, self._pass_request),
            self._pump(self._from_server, self._pass_answer),
        )

    def cut(self):
        self._to_client.transport.abort()
        self._to_server.transport.abort()

    def vanish(self):
        """Not even the kernel answers the server any more, as if the machine were gone."""
        self.is_silent = True
        program = ctypes.create_string_buffer(_DROP_EVERY_PACKET)
        with suppress(OSError):  # already closed
            self._to_server.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET,
                _SO_ATTACH_FILTER,
                struct.pack("HP", 1, ctypes.addressof(program)),
            )

    async def _pump(self, reader, pass_on):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if not self.is_silent:
                    await pass_on(data)
        if not self.is_silent and not (self._trap and reader is self._from_client):
            self._to_client.close()
            self._to_server.close()

    async def _pass_request(self, data):
        self._proxy.unseen = {marker for marker in self._proxy.unseen if marker not in data}
        self._trap = self._trap or self._proxy.take_trap(data, ("before", "after", "late"))
        if self._trap and self._trap.when != "after":
            self._to_client.transport.abort()
            self._trap.sprung.set()
            if self._trap.when == "before":
                return self.cut()
            await self._trap.release.wait()
        if not self._to_server.is_closing():
            self._to_server.write(data)
            await self._to_server.drain()
        return None

    async def _pass_answer(self, data):
        self._trap = self._trap or self._proxy.take_trap(data, ("after",))
        if not self._trap and not self._to_client.is_closing():
            self._to_client.write(data)
            await self._to_client.drain()
        elif self._trap and data.endswith(_COMMITTED):
            self.cut()
            self._trap.sprung.set()
            self._trap.answered.set()


class Proxy:
    def __init__(self, server_port):
        self.server_port = server_port
        self.unseen = set()
        """Markers to watch for. Each is removed when a request holds it."""
        self._links = {}
        self._traps = []
        self._is_plugged_in = asyncio.Event()
        self._is_plugged_in.set()

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        self._is_plugged_in.set()
        for link in self._links:
            link.cut()

    def dsn(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def cut(self, when, marker):
        self._traps.append(Trap(when, marker))
        return self._traps[-1]

    def take_trap(self, data, kinds):
        for trap in self._traps:
            if trap.when in kinds and trap.marker in data:
                self._traps.remove(trap)
                return trap
        return None

    def silence(self):
        """Leaves the open connections half-open, as a forgetful NAT does. New ones work."""
        for link in self._links:
            link.is_silent = True

    def silent_ports(self):
        """As `client_port` in `pg_stat_activity`."""
        return [link.port for link in self._links if link.is_silent]

    def unplug(self):
        """Nothing passes, on open connections or new ones. Linux only."""
        self._is_plugged_in.clear()
        for link in self._links:
            link.vanish()

    def restore(self):
        self._is_plugged_in.set()
        for link in [link for link in self._links if link.is_silent]:
            link.cut()
            del self._links[link]

    async def _serve(self, *client):
        await self._is_plugged_in.wait()
        try:
            server = await asyncio.open_connection("127.0.0.1", self.server_port)
        except OSError:
            client[1].transport.abort()
            return
        link = Link(self, client, server)
        self._links[link] = asyncio.current_task()
        await link.relay()
        if not link.is_silent:  # else it stays open, for the server to wonder about
            link.cut()
            self._links.pop(link, None)
