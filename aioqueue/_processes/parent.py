"""A child's line to its parent."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from aioqueue._processes import channel
from aioqueue._processes.plan import Farewell, Plan, Report
from aioqueue._processes.shutdown import Shutdown


class Parent:
    def __init__(self) -> None:
        # The line arrives as stdin, which jobs and the programs that they start must not read.
        self._socket = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._socket.setblocking(True)
        self._orders = self._socket.makefile("rb")
        first = self._orders.readline()
        if not first:
            raise SystemExit  # the parent has died already
        self.plan: Plan = channel.decode(first)
        self.reporter: Callable[[], Report] | None = None

    def obey(self, shutdown: Shutdown, loop: asyncio.AbstractEventLoop) -> None:
        """Listens in a thread, which notices the parent's death even if the loop is blocked."""

        def listen() -> None:
            with suppress(OSError):
                for order in map(channel.decode, self._orders):
                    if order == "report":  # from the loop, since the answer proves that it runs
                        loop.call_soon_threadsafe(self.report)
                    else:
                        shutdown.request(hurry=order == "hurry")
            shutdown.request()

        threading.Thread(target=listen, name="aioqueue-parent", daemon=True).start()

    def take_leave(self, error: str | None = None) -> None:
        self.report()
        self._send(Farewell(error))

    def report(self) -> None:
        if self.reporter:
            self._send(self.reporter())

    def _send(self, message: Report | Farewell) -> None:
        with suppress(OSError):  # the thread deals with a dead parent
            self._socket.sendall(channel.encode(message))
