"""Runs an app's roles in this process."""

import asyncio
from contextlib import AsyncExitStack

import psutil

from aioqueue._api.app import AioQueue
from aioqueue._core.logs import log
from aioqueue._core.records import Health
from aioqueue._processes.parent import Parent
from aioqueue._processes.plan import Plan, Report
from aioqueue._processes.shutdown import Shutdown
from aioqueue._processes.startup import wait_for_database
from aioqueue._runtime.supervisor import Supervisor

_WEAR_INTERVAL = 0.1


class Runner:
    def __init__(
        self, jobs: AioQueue, plan: Plan, shutdown: Shutdown, parent: Parent | None
    ) -> None:
        self._jobs = jobs
        self._plan = plan
        self._shutdown = shutdown
        self._supervisor: Supervisor | None = None
        self._awaited = "waiting for the database"
        self._is_retiring = False
        self._is_drained = False
        self._parent = parent
        if parent:
            parent.reporter = self._report

    async def run(self) -> None:
        jobs, plan, shutdown = self._jobs, self._plan, self._shutdown
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(jobs.backend.held())
            await wait_for_database(client, shutdown)
            if shutdown.is_requested:
                return
            self._awaited = "starting"
            stack.callback(self._note_interruptions)
            async with shutdown.interrupts():
                supervised = jobs.lifecycle.supervised(plan.roles, plan.instance)
                supervisor = await stack.enter_async_context(supervised)
                self._begin(supervisor)
                await self._work(supervisor)
            shutdown.request()

    def health(self) -> Health:
        if self._supervisor is None:
            return Health(live=True, ready=False, problems=[self._awaited])
        health = self._supervisor.health()
        if self._shutdown.is_requested and "stopping" not in health.problems:
            return Health(health.live, ready=False, problems=[*health.problems, "stopping"])
        return health

    def _report(self) -> Report:
        health, supervisor = self.health(), self._supervisor
        if supervisor is None:
            return Report(health)
        if self._plan.instance and supervisor.is_hung:
            self._retire_as_hung(supervisor)  # in this report, or the parent would not be live
        return Report(health, True, self._is_retiring, self._is_drained, supervisor.has_stragglers)

    def _retire_as_hung(self, supervisor: Supervisor) -> None:
        if not self._is_retiring:
            log.error("jobs past their timeout hold every slot; replacing this process")
            self._is_retiring = True
            supervisor.process.job_quota = 0

    def _note_interruptions(self) -> None:
        if self._supervisor:
            self._shutdown.has_interrupted_jobs = self._supervisor.has_interrupted_jobs

    def _begin(self, supervisor: Supervisor) -> None:
        """Runs before the loop turns again, and so before the workers first claim."""
        self._supervisor = supervisor
        self._hurrier = asyncio.create_task(self._hurry_when_told(supervisor))
        if self._plan.max_jobs:
            supervisor.process.job_quota = self._plan.max_jobs
        if self._parent:
            self._parent.report()  # or a first job that crashes would look like a failed start

    async def _work(self, supervisor: Supervisor) -> None:
        """Returns when there is a reason to stop, other than being told to."""
        never = asyncio.get_running_loop().create_future()
        reasons = [never]
        if self._plan.drain:
            reasons.append(asyncio.create_task(self._drain(supervisor)))
        if self._plan.instance or self._plan.max_jobs or self._plan.max_memory:
            reasons.append(asyncio.create_task(self._retire_when_worn(supervisor)))
        try:
            await next(asyncio.as_completed(reasons))
        finally:
            for reason in reasons:
                reason.cancel()

    async def _drain(self, supervisor: Supervisor) -> None:
        await supervisor.drain.wait()
        self._is_drained = True

    async def _retire_when_worn(self, supervisor: Supervisor) -> None:
        process, most_memory = supervisor.process, self._plan.max_memory
        while process.jobs_started < process.job_quota:
            await asyncio.sleep(_WEAR_INTERVAL)
            memory = psutil.Process().memory_info().rss if most_memory else 0
            # A limit below what the import takes must not replace children that did nothing.
            if most_memory and memory > most_memory and process.jobs_started:
                process.job_quota = 0
        megabytes = psutil.Process().memory_info().rss // 2**20
        log.info("retiring", jobs=process.jobs_started, megabytes=megabytes)
        self._is_retiring = True
        # With no time limit, or a long job could be put back by one retiring child after another.
        await supervisor.idle()

    async def _hurry_when_told(self, supervisor: Supervisor) -> None:
        await self._shutdown.hurried.wait()
        supervisor.hurry()
