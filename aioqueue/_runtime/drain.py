"""Finds the moment at which a process has nothing left to run."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from aioqueue._client.wakeup import until
from aioqueue._core.errors import DatabaseUnavailableError
from aioqueue._core.settings import Worker
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.roles.recovery import Recovery
from aioqueue._runtime.roles.scheduler import Scheduler
from aioqueue._runtime.worker.role import WorkerRole
from aioqueue._store import dispatching


class Drain:
    def __init__(
        self, process: Process, workers: Sequence[WorkerRole], roles: Sequence[Role]
    ) -> None:
        self._process = process
        self._workers = workers
        # Their first steps bring the jobs of due ticks, of dead processes and of removed limits.
        self._sources = [role for role in roles if isinstance(role, Scheduler | Recovery)]

    async def wait(self, *, is_patient: bool = True) -> None:
        """Returns when nothing is left that the workers could run now.

        They then claim no more until it is called again. Another process that sees a job taken
        may leave, counting on the taker to run what that job enqueues.
        Unless it `is_patient`, it leaves the jobs that wait for a rate or for their chunk to fill.
        """
        self._allow_claims(True)
        while True:
            await until(self._looks_over)
            self._allow_claims(False)
            await until(lambda: all(worker.is_settled for worker in self._workers))
            with suppress(DatabaseUnavailableError):
                if not await self.work_remains(is_patient=is_patient):
                    return
                if is_patient:
                    await self._hurry_chunks()
            self._allow_claims(True)
            await asyncio.sleep(0.02)

    async def work_remains(self, *, is_patient: bool = True) -> bool:
        process = self._process
        return await dispatching.work_remains(
            process.client.database,
            process.id,
            [each for worker in self._workers for each in worker.ranges] or Worker().ranges,
            list(process.declarations.tasks),
            dispatches="dispatcher" in process.roles,
            is_patient=is_patient,
        )

    async def _hurry_chunks(self) -> None:
        """Nothing more is coming to fill them."""
        client, tasks = self._process.client, self._process.declarations.tasks
        chunked = [name for name, task in tasks.items() if task.chunks]
        size = client.settings.dispatch_batch_size
        if chunked and await dispatching.visit_chunks(client.database, size, chunked):
            client.notifier.send(("queues", "dispatcher"))

    def _looks_over(self) -> bool:
        return (
            self._process.registered.is_set()
            and all(role.has_caught_up or role.problem() for role in self._sources)
            and all(worker.found_nothing and not worker.running for worker in self._workers)
        )

    def _allow_claims(self, is_allowed: bool) -> None:
        for worker in self._workers:
            worker.allow_claims(is_allowed)
