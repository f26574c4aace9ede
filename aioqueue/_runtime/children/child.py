"""A worker's handle on one child process."""

import asyncio
import inspect
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from contextvars import Context
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from aioqueue._core.errors import ProcessExitError
from aioqueue._core.spawning import spawn
from aioqueue._runtime.children import logs
from aioqueue._runtime.children.channel import Channel
from aioqueue._runtime.children.group import ProcessGroup
from aioqueue._runtime.children.messages import (
    Done,
    Leave,
    Load,
    LogLine,
    Reply,
    Request,
    Run,
    Stop,
)
from aioqueue._runtime.children.parcels import ErrorParcel, with_frames

_TIME_TO_WIND_UP = 2.0
"""Between telling a job and killing it. Less than a stop waits for it."""
_TIME_TO_DUMP = 0.1
_TIME_TO_READ = 1.0
"""What a dead child has sent is read to its end, unless a stray fork holds the socket open."""


class Child:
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
        self._orders_given = 0
        self._loop = asyncio.get_running_loop()
        self._has_hung_up, self._has_exited = asyncio.Event(), asyncio.Event()

        with ExitStack() as on_failure:
            # Orders have their own, which the thread that carries them out can read by itself.
            self._orders, self._line = channels = [
                on_failure.enter_context(closing(Channel(self._handle, on_hang_up)))
                for on_hang_up in (lambda: None, self._note_hang_up)
            ]
            with self._orders.far_end as orders, self._line.far_end as line:
                self._group = ProcessGroup([orders, line], self._note_exit)
            on_failure.pop_all()
        self.life = spawn(self._live(channels))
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
            self._orders_given += 1
            self._orders.send(order)

    def tell_to_stop(self, interruption: object) -> None:
        self._line.send(Stop(self._orders_given, interruption))

    def tell_to_leave(self) -> None:
        self._orders.send(Leave())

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
        self.tell_to_stop(interruption)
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

    def kill(self) -> None:
        if self.is_usable:
            self._is_doomed = True
            self._group.ask_for_frames()
            self._loop.call_later(_TIME_TO_DUMP, self._group.kill)

    def _note_hang_up(self) -> None:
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
            request = spawn(self._serve(message), self._context.copy())
            self._requests.add(request)
            request.add_done_callback(self._requests.discard)

    async def _serve(self, request: Request) -> None:
        try:
            method: Callable[..., Any] = attrgetter(request.method)(self._served)
            value = method(*request.arguments)
            value = await value if inspect.isawaitable(value) else value
            if request.number is not None:
                self._line.send(Reply(request.number, value, None))
        except BaseException as error:
            if request.number is not None:
                self._line.send(Reply(request.number, None, ErrorParcel.of(error)))

    def _note_exit(self) -> None:
        with suppress(RuntimeError):  # the loop has been closed
            self._loop.call_soon_threadsafe(self._has_exited.set)

    async def _live(self, channels: list[Channel]) -> None:
        try:
            for channel in channels:
                await channel.open()
            await self._has_exited.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_hung_up.wait(), _TIME_TO_READ)
        finally:
            self._group.kill()  # if the loop is being torn down
            for channel in channels:
                channel.close()
            for request in self._requests:
                request.cancel()
            self.has_answered.set()
