"""Carries out the worker's orders. Jobs run in the main thread, as some libraries require."""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context
from functools import partial
from queue import SimpleQueue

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
from aioqueue._runtime.children.messages import Done, Leave, Load, Run, Stop
from aioqueue._runtime.children.parcels import ErrorParcel
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import current_execution
from aioqueue._tasks.dependencies import overrides
from aioqueue.events import JobEnqueued


class Service:
    def __init__(self, descriptor: int) -> None:
        self._line = Line(descriptor)
        self._logs = Forwarder(self._line)
        self._orders: SimpleQueue[Load | Leave | tuple[ExecutionProxy, Run]] = SimpleQueue()
        self._loops: dict[Backend, BackgroundLoop] = {}
        """For async dependencies, and for the sync forms of async calls."""
        self._processes: dict[str, Process] = {}
        """By the name of each task that has been loaded."""

    def run(self) -> None:
        threading.Thread(target=self._listen, name="aioqueue-worker", daemon=True).start()
        while not isinstance(order := self._orders.get(), Leave):
            try:
                if isinstance(order, Load):
                    done = self._load(order)
                else:
                    done = Context().run(self._run_job, *order)
            except BaseException as error:  # even SystemExit is only this job's failure
                done = Done(error=ErrorParcel.of(error))
            if self._line.is_in_fork:  # the job has forked, and both have returned
                os._exit(0 if done.error is None else 1)
            self._line.send(done)
        for loop in self._loops.values():
            loop.close()

    def _listen(self) -> None:
        execution = None
        for order in self._line.orders():
            if isinstance(order, Run):
                execution = ExecutionProxy(self._line, self._processes[order.task], order)
                self._orders.put((execution, order))
            elif not isinstance(order, Stop):
                self._orders.put(order)
            elif execution and order.interruption:
                execution.interruption = order.interruption
            elif execution:
                execution.process.stopping = True
        os._exit(1)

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
        backend.declarations.tasks[order.task].check()
        client, present = self._loops[backend].client, partial(CurrentJobInChild, backend)
        assert client
        self._processes[order.task] = Process(client, backend.declarations, (), None, present)
        return Done()

    @asynccontextmanager
    async def _held(self, backend: Backend) -> AsyncIterator[Client]:
        """It connects only for what the worker does not do for it, such as `job.info()`."""
        async with backend.held() as client:
            client.producer = ProducerProxy(self._line)
            yield client

    def _run_job(self, execution: ExecutionProxy, job: Run) -> Done:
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
