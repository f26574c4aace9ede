"""A worker's handle on one child process."""

import asyncio
import inspect
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from contextvars import Context
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from aioqueue._core.errors import ProcessExitError
from aioqueue._runtime.children import logs, messages
from aioqueue._runtime.children.group import ProcessGroup
from aioqueue._runtime.children.messages import Done, Load, LogLine, Reply, Request, Run, Stop
from aioqueue._runtime.children.parcels import ErrorParcel, with_frames

_TIME_TO_WIND_UP = 2.0
"""Between telling a job and killing it. Less than a stop waits for it."""
_TIME_TO_DUMP = 0.1
_TIME_TO_READ = 1.0
"""What a dead child has sent is read to its end, unless a stray fork holds the socket open."""


class Child(asyncio.Protocol):
    """Does one thing at a time: an import or a job."""

    def __init__(self, served: dict[str, object]) -> None:
        self.tasks: set[str] = set()
        """Those that it has imported."""
        self.has_answered = asyncio.Event()
        """Its latest order. Also set once it has ended."""
        self._answer: Done | None = None
        self._is_doomed = False
        self._served = SimpleNamespace(**served, execution=None)
        self._context = Context()
        self._requests: set[asyncio.Task[None]] = set()
        self._received, self._unsent = bytearray(), bytearray()
        self._transport: Any = None
        self._loop = asyncio.get_running_loop()
        self._has_hung_up, self._has_exited = asyncio.Event(), asyncio.Event()

        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(ours)
            self._group = ProcessGroup(theirs, self._note_exit)
            on_failure.pop_all()
        self.life = self._loop.create_task(self._live(ours), context=Context())
        """Done once it has ended, with all that it started."""

    @property
    def is_usable(self) -> bool:
        return not self._is_doomed and self._group.status is None

    async def load(self, load: Load, timeout: float) -> None:
        self.order(load, None, Context())
        timer = self._loop.call_later(timeout, self.kill)
        try:
            await self.has_answered.wait()
            self.conclusion("that was importing this task")
        except BaseException:
            self.kill()  # half an import may have left anything behind
            raise
        finally:
            timer.cancel()
        self.tasks.add(load.task)

    def order(self, order: Load | Run, execution: object, context: Context) -> None:
        self._served.execution, self._context, self._answer = execution, context, None
        if not self.life.done():
            self.has_answered.clear()
            self.send(order)

    def conclusion(self, role: str) -> Done:
        """Raises the error that it answered with, or one that says how it ended instead."""
        answer, self._answer, status = self._answer, None, self._group.status or 0
        if answer and answer.error:
            raise answer.error.open()
        if answer:
            return answer
        if self._is_doomed:
            fate = "was killed"
        elif status < 0:
            fate = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            fate = f"exited with status {status}"
        message = f"The child process {role} {fate}"
        raise with_frames(ProcessExitError(message), self._group.last_frames)

    async def wind_up(self, interruption: object, *, is_spared: bool) -> None:
        """Tells its job to stop, and returns once that has ended, even if this is cancelled.

        Unless it `is_spared`, it is killed even if the job obeys, since the job's threads and
        programs may not have.
        """
        self.send(Stop(interruption))
        timer = self._loop.call_later(_TIME_TO_WIND_UP, self.kill)
        while not self.life.done():
            with suppress(asyncio.CancelledError):
                await self.has_answered.wait()
                if is_spared and self.is_usable:
                    break
                self.kill()
                if not self.life.done():  # waiting would let a stop find the job still running
                    await asyncio.wait([self.life])
        timer.cancel()

    def send(self, message: object) -> None:
        encoded = messages.encode(message)
        if self._transport is None:
            self._unsent += encoded
        elif not self._transport.is_closing():
            self._transport.write(encoded)

    def kill(self) -> None:
        if self.is_usable:
            self._is_doomed = True
            self._group.ask_for_frames()
            self._loop.call_later(_TIME_TO_DUMP, self._group.kill)

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.write(bytes(self._unsent))

    def data_received(self, data: bytes) -> None:
        self._received += data
        for message in messages.take_from(self._received):
            self._handle(message)

    def connection_lost(self, error: Exception | None) -> None:
        self._has_hung_up.set()
        # Mostly it is exiting. If a job has closed the socket instead, no answer can come.
        self._loop.call_later(_TIME_TO_READ, self.kill)

    def _handle(self, message: Done | LogLine | Request) -> None:
        if isinstance(message, Done):
            self._answer = message
            self.has_answered.set()
        elif isinstance(message, LogLine):
            self._context.copy().run(logs.write, message)
        else:
            request = self._loop.create_task(self._serve(message), context=self._context.copy())
            self._requests.add(request)
            request.add_done_callback(self._requests.discard)

    async def _serve(self, request: Request) -> None:
        try:
            method: Callable[..., Any] = attrgetter(request.method)(self._served)
            value = method(*request.arguments)
            value = await value if inspect.isawaitable(value) else value
            if request.number is not None:
                self.send(Reply(request.number, value, None))
        except BaseException as error:
            if request.number is not None:
                self.send(Reply(request.number, None, ErrorParcel.of(error)))

    def _note_exit(self) -> None:
        with suppress(RuntimeError):  # the loop has been closed
            self._loop.call_soon_threadsafe(self._has_exited.set)

    async def _live(self, line: socket.socket) -> None:
        try:
            await self._loop.create_unix_connection(lambda: self, sock=line)
            await self._has_exited.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_hung_up.wait(), _TIME_TO_READ)
        finally:
            self._group.kill()  # if the loop is being torn down
            if self._transport:
                self._transport.abort()
            for request in self._requests:
                request.cancel()
            self.has_answered.set()
