"""The functions that an app hangs on aioqueue, and the delivery of events to them."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aioqueue._core import functions
from aioqueue._core.errors import ConfigError
from aioqueue._core.logs import log
from aioqueue._core.problems import collectable
from aioqueue._core.text import traceback_of
from aioqueue._tasks.deliveries import Deliveries
from aioqueue.events import Event, InternalError

if TYPE_CHECKING:
    from aioqueue._tasks.context import Carrier

Listener = Callable[[Any], object]
Middleware = Callable[[Any, Callable[[], Awaitable[Any]]], Awaitable[Any]]
EnqueueHook = Callable[[Any], AbstractContextManager[dict[str, Any]]]
"""Wraps an enqueue of some calls, and yields metadata to store with their jobs."""
StepHook = Callable[[str, str], AbstractContextManager[object]]
"""Wraps a step that has not been saved, given its name and kind."""


_UNWRAPPED = nullcontext()


class Hooks:
    def __init__(self) -> None:
        self.resources: Callable[[], AbstractAsyncContextManager[Any]] | None = None
        self.middleware: list[Middleware] = []
        self.around_enqueue: list[EnqueueHook] = []
        self.before_enqueue: list[Callable[[Any], Any]] = []
        self.around_step: StepHook = lambda name, kind: _UNWRAPPED
        self.context: Carrier | None = None
        self.listeners: list[tuple[type[Event], Listener]] = []
        self._deliveries: dict[tuple[asyncio.AbstractEventLoop, int], Deliveries] = {}

    def set_resources(self, generator: Callable[[], AsyncIterator[Any]]) -> None:
        if not (inspect.isasyncgenfunction(generator) and functions.takes(generator, 0)):
            raise ConfigError("@jobs.resources needs an `async def` with a yield and no parameters")
        if self.resources and not is_reimport(self.resources, generator):
            raise ConfigError("An app has one @jobs.resources")
        self.resources = asynccontextmanager(generator)

    def add_middleware(self, middleware: Middleware) -> None:
        if not (inspect.iscoroutinefunction(middleware) and functions.takes(middleware, 2)):
            raise ConfigError("@jobs.around needs an `async def middleware(job, call_next)`")
        _add(self.middleware, middleware, lambda known: is_reimport(known, middleware))

    def add_before_enqueue(self, hook: Callable[[Any], Any]) -> None:
        if not callable(hook) or functions.is_generator(hook) or not functions.takes(hook, 1):
            raise ConfigError("@jobs.before_enqueue needs a function that takes just the call")
        _add(self.before_enqueue, hook, lambda known: is_reimport(known, hook))

    def listening_for[L: Listener](self, kind: type[Event]) -> Callable[[L], L]:
        """A decorator that adds a listener."""
        if not (isinstance(kind, type) and issubclass(kind, Event)):
            raise ConfigError(f"@jobs.on needs a class from aioqueue.events, not {kind!r}")

        @collectable
        def add(listener: L) -> L:
            if functions.is_generator(listener) or not functions.takes(listener, 1):
                raise ConfigError("@jobs.on needs a function that takes just the event")
            hook: tuple[type[Event], Listener] = kind, listener
            _add(self.listeners, hook, lambda old: old[0] is kind and is_reimport(old[1], listener))
            return listener

        return add

    def emit(self, event: Event) -> None:
        """Calls the listeners. Async ones run beside the caller, so none can hold it up."""
        for kind, listener in self.listeners:
            if not isinstance(event, kind):
                continue
            try:
                answer = listener(event)
            except BaseException as error:
                self._report_listener(event, error)
                continue
            if inspect.isawaitable(answer):
                self._deliveries_of(listener).add(event, answer)

    def report(self, source: str, error: BaseException) -> None:
        log.error("internal error", source=source, exception=traceback_of(error))
        self.emit(InternalError(source, error))

    async def finish_deliveries(self, timeout: float) -> None:
        loop = asyncio.get_running_loop()
        # Another thread's loop may be adding its own.
        here = [each for key, each in self._deliveries.copy().items() if key[0] is loop]
        caller = {asyncio.current_task()}
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while running := {task for each in here for task in each.running} - caller:
                    await asyncio.wait(running)
        for each in here:
            each.cancel()

    def _deliveries_of(self, listener: Listener) -> Deliveries:
        key = asyncio.get_running_loop(), id(listener)
        if key not in self._deliveries:
            name = getattr(listener, "__qualname__", type(listener).__name__)
            forget = partial(self._deliveries.pop, key)
            self._deliveries[key] = Deliveries(name, self._report_listener, forget)
        return self._deliveries[key]

    def _report_listener(self, event: Event, error: BaseException) -> None:
        if isinstance(event, InternalError):  # announcing this one too would never end
            log.error("internal error", source="listener", exception=traceback_of(error))
        else:
            self.report("listener", error)


def is_reimport(known: Callable[..., object], new: Callable[..., object]) -> bool:
    """A script that also imports itself, as uvicorn.run("main:app") does, declares all twice."""
    place = _place(known)
    return place is not None and place == _place(new) and known.__module__ != new.__module__


def _add[T](hooks: list[T], hook: T, is_replaced: Callable[[T], bool]) -> None:
    position = next((n for n, known in enumerate(hooks) if is_replaced(known)), len(hooks))
    hooks[position : position + 1] = [hook]


def _place(function: Callable[..., object]) -> tuple[Path, int] | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return (Path(code.co_filename).resolve(), code.co_firstlineno) if code else None
