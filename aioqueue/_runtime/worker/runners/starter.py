"""Starts claimed jobs."""

from contextvars import Context
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

from structlog.contextvars import bind_contextvars

from aioqueue._core.logs import logs_each_job
from aioqueue._core.threads import Threads
from aioqueue._runtime.process import Process
from aioqueue._runtime.worker import outcomes
from aioqueue._runtime.worker.execution import Execution, Interruption
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._runtime.worker.runners.chunk import ChunkRunner
from aioqueue._runtime.worker.runners.runner import LoopRunner, Runner
from aioqueue._runtime.worker.runners.thread import ThreadRunner
from aioqueue._runtime.worker.slots import Slots
from aioqueue._tasks.declarations import TaskDefinition


class Runners:
    """Starts each job as an asyncio task of its own, with its task's runner."""

    def __init__(self, process: Process, concurrency: int, overdue: Overdue) -> None:
        self._process = process
        self._overdue = overdue
        self._threads = Threads(concurrency, "aioqueue-job")
        self._by_task: dict[TaskDefinition, Runner] = {}

    def start(self, executions: list[Execution], slots: Slots) -> None:
        process = self._process
        create_task = process.client.loop.create_task
        is_observed = bool(process.hooks.listeners) or logs_each_job()
        slots.running.update(executions)
        if process.stopping:
            for execution in executions:
                execution.interrupt(Interruption.SHUTDOWN)
        for name, alike in groupby(executions, attrgetter("task")):
            runner = self._runner_for(name)
            for execution in alike:
                if runner:
                    context = _blank_context(name, execution.queue, execution.attempt).copy()
                    run = runner.run(execution, slots, is_observed)
                    # A job that never waits ends in this call, so the next reuses its memory.
                    create_task(run, context=context, eager_start=True)
                else:  # it was renamed by hand while it was ready
                    execution.outcome = outcomes.released()
                    slots.note_end(execution)

    def close(self) -> None:
        """Lets the threads go, each once its job has ended."""
        self._threads.close()

    def _runner_for(self, name: str) -> Runner | None:
        task = self._process.declarations.tasks.get(name)
        if task and task not in self._by_task:
            self._by_task[task] = self._new_runner(task)
        return self._by_task[task] if task else None

    def _new_runner(self, task: TaskDefinition) -> Runner:
        given = self._process, task, self._overdue
        if task.in_process:
            from aioqueue._runtime.worker.runners.child import ChildRunner  # late: few apps need it

            return ChildRunner(*given)
        runner = LoopRunner(*given) if task.is_async else ThreadRunner(*given, self._threads)
        return ChunkRunner(*given, runner) if task.chunks else runner


@lru_cache(maxsize=4096)
def _blank_context(task: str, queue: str, attempt: int) -> Context:
    """Copying this is several times faster than binding the log fields for each job."""
    context = Context()
    context.run(bind_contextvars, task=task, queue=queue, attempt=attempt)
    return context
