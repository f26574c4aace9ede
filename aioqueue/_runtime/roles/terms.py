"""Brings the semaphores in line with this code's limits and rates."""

import time

from aioqueue._runtime.process import Process
from aioqueue._store import dispatching, processes

_BATCH_SIZE = 1000
_REST_PER_SECOND_APPLYING = 20


class Terms:
    """A worker checks each job that it claims, but a key that is full sends it none to check.

    So it applies its terms at the start, and again when a process leaves that may have had others.
    """

    def __init__(self, process: Process) -> None:
        self._process = process
        self._workers: set[int] | None = None
        self._next_look_at = 0.0

    async def keep_applied(self) -> None:
        if (began := time.monotonic()) < self._next_look_at:
            return
        workers = await processes.with_workers(self._process.client.database)
        if self._workers is None or self._workers - workers:
            await self._apply()
            self._next_look_at = began + (time.monotonic() - began) * _REST_PER_SECOND_APPLYING
        self._workers = workers

    async def _apply(self) -> None:
        client = self._process.client
        terms = {
            task.name: {gate.scope: gate.terms for gate in task.gates}
            for task in self._process.declarations.tasks.values()
        }
        after: str | None = ""
        while after is not None:
            after = await dispatching.apply_terms(client.database, terms, after, _BATCH_SIZE)
        client.notifier.deliver(("queues", "dispatcher"))
