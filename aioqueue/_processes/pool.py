"""A parent that keeps a number of children running."""

import asyncio
import time
import uuid
from dataclasses import replace

from aioqueue._api.app import AioQueue
from aioqueue._core.errors import AioQueueError, ConfigError
from aioqueue._core.logs import log
from aioqueue._core.records import Health
from aioqueue._processes import metrics
from aioqueue._processes.child import Child
from aioqueue._processes.plan import Plan
from aioqueue._processes.shutdown import Shutdown
from aioqueue._processes.startup import wait_for_database
from aioqueue._runtime.roles import recovery

_TICK = 0.1
_TIME_TO_IMPORT = 60.0
_LONGEST_BACK_OFF = 30.0
_HEALTHY_LIFE = 10.0
"""A child that dies younger than this makes the next one wait longer."""


class Pool:
    def __init__(self, jobs: AioQueue, plan: Plan, shutdown: Shutdown) -> None:
        self._jobs = jobs
        self._plan = plan
        self._shutdown = shutdown
        shutdown.overtime = jobs.settings.database_timeout + 5  # to bury those it has to kill
        self._size = plan.processes or 1
        self._children: set[Child] = set()
        self._awaited = "waiting for the database"
        self._has_worked = False
        self._error: str | None = None
        # Twice the size, since a retiring child finishes its jobs beside its successor.
        self._free_numbers: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for number in range(2 * self._size):
            self._free_numbers.put_nowait(number)

    async def run(self) -> None:
        async with self._jobs.backend.held() as client:
            await wait_for_database(client, self._shutdown)
            self._awaited = "no child is running"
            watcher = asyncio.create_task(self._watch())
            async with asyncio.TaskGroup() as self._tasks:
                for _ in range(self._size):
                    self._tasks.create_task(self._keep_one_running())
            watcher.cancel()
            await self._jobs.backend.declarations.hooks.finish_deliveries(timeout=1)
        if self._error:
            raise ConfigError(self._error)

    def health(self) -> Health:
        """Ready while any child can work. Dead and hung ones are this process's own business."""
        reports = [child.report for child in list(self._children)]
        problems = [problem for report in reports for problem in report.health.problems]
        live = all(report.health.live or report.is_retiring for report in reports)
        ready = live and any(each.health.ready and not each.is_retiring for each in reports)
        if self._shutdown.is_requested:
            ready, problems = False, [*problems, "stopping"]
        return Health(live, ready, list(dict.fromkeys(problems)) if reports else [self._awaited])

    async def _keep_one_running(self) -> None:
        back_off = 0.0
        while True:
            number = await self._free_numbers.get()
            if self._shutdown.is_requested:
                return
            instance, name = uuid.uuid4().hex, f"child{number}" if self._plan.http else None
            child = await Child.start(
                replace(self._plan, processes=None, http=None, instance=instance, metrics_name=name)
            )
            self._children.add(child)
            life = self._tasks.create_task(self._see_out(child, instance, number))
            # When draining, a successor could leave before the last jobs have enqueued theirs.
            await (life if self._plan.drain else child.needs_successor.wait())
            if child.report.is_drained:
                return
            if child.report.is_retiring or time.monotonic() - child.started_at > _HEALTHY_LIFE:
                back_off = 0
            else:
                back_off = min(max(2 * back_off, 0.25), _LONGEST_BACK_OFF)
                async with self._shutdown.interrupts():
                    await asyncio.sleep(back_off)

    async def _see_out(self, child: Child, instance: str, number: int) -> None:
        status = await child.wait()
        self._children.remove(child)
        self._has_worked |= child.report.has_started
        if child.farewell and child.farewell.error:
            self._give_up(child.farewell.error)
        elif not child.farewell:
            log.error("a child process died", child=child.pid, fate=child.fate)
            if status > 0 and not self._has_worked:
                self._give_up(f"A child process {child.fate} while starting")
        if not child.farewell or child.report.has_stragglers:
            await self._bury(child, instance)
        if self._plan.http:
            metrics.forget_gauges(f"child{number}")
        self._free_numbers.put_nowait(number)
        child.needs_successor.set()

    async def _bury(self, child: Child, instance: str) -> None:
        backend, reason = self._jobs.backend, f"The process that ran this job {child.fate}"
        try:
            await recovery.bury(
                backend.client(),
                backend.declarations,
                instance,
                reason,
                has_crashed=child.has_crashed,
            )
        except AioQueueError as error:
            log.warning("its jobs will be recovered when it is pruned", reason=str(error))
        except Exception as error:
            self._jobs.backend.declarations.hooks.report("parent", error)

    def _give_up(self, error: str) -> None:
        self._error = self._error or error
        self._shutdown.request()

    async def _watch(self) -> None:
        shutdown, stall_timeout = self._shutdown, self._jobs.settings.stall_timeout
        while True:
            await asyncio.sleep(_TICK)
            for child in self._children:
                self._has_worked |= child.report.has_started
                # In ticks, not by the clock: time that this process slept through proves nothing.
                child.silent_for += _TICK
                limit = stall_timeout + (0 if child.report.has_started else _TIME_TO_IMPORT)
                if child.silent_for > limit:
                    child.kill(f"its event loop made no progress for {limit:g} seconds")
                elif time.monotonic() > shutdown.deadline:
                    child.kill("it did not stop in time")
                child.order("report")
                if shutdown.is_requested:
                    child.order("hurry" if shutdown.hurried.is_set() else "stop")
