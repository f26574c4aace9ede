"""A child's end of the socket to its worker."""

import asyncio
import copyreg
import itertools
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

import orjson

from aioqueue._core.errors import NotConnectedError
from aioqueue._runtime.children import messages
from aioqueue._runtime.children.messages import Request, Stop

# A new job's options may hold JSON that is already encoded.
copyreg.pickle(orjson.Fragment, lambda fragment: (orjson.Fragment, (orjson.dumps(fragment),)))


class Line:
    """Any thread may send and call."""

    def __init__(self, line: socket.socket) -> None:
        self.is_in_fork = False
        self._socket = line
        self._sending = threading.RLock()  # a signal handler or a finalizer may log
        self._numbers = itertools.count()
        self._awaited: dict[int, Future[Any]] = {}
        os.register_at_fork(after_in_child=self._let_go)

    def send(self, message: object) -> None:
        if self.is_in_fork:
            raise NotConnectedError("A fork of a job's process cannot reach the worker")
        encoded = messages.encode(message)
        with self._sending:
            self._socket.sendall(encoded)

    def call(self, method: str, *arguments: object) -> Future[Any]:
        """Calls a method on the worker's loop: see `Request`. Its answer must be picklable too."""
        number, answer = next(self._numbers), Future[Any]()
        answer.set_running_or_notify_cancel()  # it cannot be taken back
        self._awaited[number] = answer
        self.send(Request(number, method, arguments))
        return answer

    async def ask(self, method: str, *arguments: object) -> Any:
        return await asyncio.wrap_future(self.call(method, *arguments))

    def tell(self, method: str, *arguments: object) -> None:
        self.send(Request(None, method, arguments))

    def stops(self) -> Iterator[Stop]:
        """Until the worker is gone. Meanwhile it hands each reply to its caller."""
        for message in messages.read_from(self._socket):
            if isinstance(message, Stop):
                yield message
            elif message.error:
                self._awaited.pop(message.number).set_exception(message.error.open())
            else:
                self._awaited.pop(message.number).set_result(message.value)

    def _let_go(self) -> None:
        """What a fork wrote would be mixed up with this process's messages."""
        self.is_in_fork = True
        self._socket.close()
