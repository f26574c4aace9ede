"""Runs the jobs of a `def` task in threads."""

import asyncio
import inspect
from functools import partial
from typing import Any

from aioqueue._core.threads import Threads
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker.execution import Execution
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.runners.runner import Runner
from aioqueue._tasks.declarations import TaskDefinition


class ThreadRunner(Runner):
    def __init__(
        self,
        process: Process,
        task: TaskDefinition,
        overdue: Overdue,
        threads: Threads,
    ) -> None:
        super().__init__(process, task, overdue)
        self._threads = threads

    async def _call(self, execution: Execution, arguments: dict[str, Any]) -> Any:
        if execution.interruption:  # a middleware is trying again
            raise asyncio.CancelledError
        # From here on, so that what middleware does with finished work is not cut short.
        execution.can_be_cancelled = False
        # Even if a middleware cancels the wait, the job holds its slots until it really ends.
        result = await self._threads.run_to_its_end(partial(self._in_thread, execution, arguments))
        if not inspect.isawaitable(result):
            return result
        execution.can_be_cancelled = True  # an async function under a decorator that is not
        if execution.interruption and execution.asyncio_task:
            execution.asyncio_task.cancel()
        return await result

    def _in_thread(self, execution: Execution, arguments: dict[str, Any]) -> Any:
        execution.is_in_thread = True
        try:
            return self._task.function(**arguments)
        finally:
            execution.is_in_thread = False
