"""Carries out the worker's orders. Jobs run in the main thread, as some libraries require."""

import asyncio
import inspect
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context
from functools import partial

from aioqueue._client.backend import Backend
from aioqueue._client.background import BackgroundLoop
from aioqueue._client.client import Client
from aioqueue._core import threads
from aioqueue._core.errors import ResultError
from aioqueue._processes.task_child import loading
from aioqueue._processes.task_child.line import Line
from aioqueue._processes.task_child.logs import Forwarder
from aioqueue._processes.task_child.proxies import (
    CurrentJobInChild,
    ExecutionProxy,
    ProducerProxy,
)
from aioqueue._runtime.children import messages
from aioqueue._runtime.children.messages import Done, Leave, Load, Run, Stop
from aioqueue._runtime.children.parcels import ErrorParcel
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import current_execution
from aioqueue._tasks.dependencies import overrides
from aioqueue.events import JobEnqueued


class Service:
    def __init__(self, line: socket.socket) -> None:
        self._line = Line(line)
        self._logs = Forwarder(self._line)
        self._running: tuple[int, ExecutionProxy] | None = None
        """The latest job, and which order it was."""
        self._stop: Stop | None = None
        self._loops: dict[Backend, BackgroundLoop] = {}
        """For async dependencies, and for the sync forms of async calls."""
        self._processes: dict[str, Process] = {}
        """By the names of each task that has been loaded."""

    def run(self, orders: socket.socket) -> None:
        threading.Thread(target=self._listen, name="aioqueue-worker", daemon=True).start()
        for number, order in enumerate(messages.read_from(orders), 1):
            if isinstance(order, Leave):
                break
            try:
                if isinstance(order, Load):
                    done = self._load(order)
                else:
                    done = Context().run(self._run_job, number, order)
            except BaseException as error:  # even SystemExit is only this job's failure
                done = Done(error=ErrorParcel.of(error))
            if self._line.is_in_fork:  # the job has forked, and both have returned
                os._exit(0 if done.error is None else 1)
            self._line.send(done)
        for loop in self._loops.values():
            loop.close()

    def _listen(self) -> None:
        for stop in self._line.stops():
            self._stop = stop
            self._pass_on_stop()
        os._exit(1)

    def _pass_on_stop(self) -> None:
        """A job and its stop come in two threads, and whichever is second makes this tell."""
        stop, running = self._stop, self._running
        if stop and running and stop.order == running[0]:
            if stop.interruption:
                running[1].interruption = stop.interruption
            else:
                running[1].process.stopping = True

    def _load(self, order: Load) -> Done:
        sys.path[:], sys.argv[:] = order.path, order.argv
        backend = loading.load(order)
        self._logs.take_over(order.log_levels)
        if backend not in self._loops:
            ask = partial(self._line.ask, "password")
            backend.configure(**order.settings, password=ask if order.has_password else None)
            self._loops[backend] = BackgroundLoop(partial(self._held, backend))
            self._loops[backend].call(partial(asyncio.sleep, 0))
        backend.hooks.listeners[:] = [(JobEnqueued, partial(self._line.tell, "process.hooks.emit"))]
        task = backend.declarations.tasks[order.task]
        task.check()
        client, present = self._loops[backend].client, partial(CurrentJobInChild, backend)
        assert client
        process = Process(client, backend.declarations, (), None, present)
        self._processes |= dict.fromkeys([order.task, *task.aliases], process)
        return Done()

    @asynccontextmanager
    async def _held(self, backend: Backend) -> AsyncIterator[Client]:
        """It connects only for what the worker does not do for it, such as `job.info()`."""
        async with backend.held() as client:
            client.producer = ProducerProxy(self._line)
            yield client

    def _run_job(self, number: int, job: Run) -> Done:
        execution = ExecutionProxy(self._line, self._processes[job.task], job)
        self._running = number, execution
        self._pass_on_stop()
        declarations = execution.process.declarations
        task = declarations.tasks[job.task]
        current_execution.set(execution)
        threads.calling_loop.set(execution.process.client.loop)
        declarations.dependencies.overrides = overrides.unpickled(task.name, job.overrides)
        if declarations.hooks.context:
            declarations.hooks.context.restore(execution.metadata)
        try:
            result = task.function(**task.codec.decode(job.arguments))
        finally:
            execution.end()
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            raise TypeError(
                f"{result.__qualname__} was returned instead of run. A task with process=True "
                "cannot be an `async def` under a decorator."
            )
        try:
            return Done(None if result is None else task.codec.encode_result(result))
        except ResultError as error:
            return Done(result_error=str(error))
