"""Settles the claims that no running job stands behind."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from aioqueue._client.client import Client
from aioqueue._core.errors import ProcessExitError, ProcessPrunedError
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.roles.terms import Terms
from aioqueue._runtime.worker import outcomes
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.role import WorkerRole
from aioqueue._store import executions, processes
from aioqueue._store.connection.database import Row
from aioqueue._tasks.declarations import Declarations

_BATCH_SIZE = 1000
_DOUBT = 600.0
"""For how long a statement sent on a lost connection is expected to be able to arrive."""
_AUDIT_INTERVAL = 30.0
"""When nothing is in doubt. A failover can pass without any statement failing."""


class Recovery(Role):
    """Looks after the jobs of dead processes, stray claims, and limits that have changed."""

    name = "recovery"

    def __init__(self, process: Process, workers: Sequence[WorkerRole]) -> None:
        super().__init__(process)
        self._workers = workers
        self._audited_at = time.monotonic()
        self._terms = Terms(process)

    async def poll(self) -> float:
        process, client = self.process, self.process.client
        now = time.monotonic()
        if now - process.claims_doubted_at < _DOUBT or now - self._audited_at > _AUDIT_INTERVAL:
            await put_back(client, process.declarations, await self._stray_claims())
            self._audited_at = now

        orphans = await executions.orphaned_claims(self.database, _BATCH_SIZE)
        error = ProcessPrunedError("The process that ran this job stopped showing signs of life")
        await fail(client, process.declarations, orphans, error)

        if self._workers:
            await self._terms.keep_applied()
        return 0 if len(orphans) == _BATCH_SIZE else self.settings.heartbeat_interval

    async def _stray_claims(self) -> list[Row]:
        """This process's claims that its workers know nothing of: their answer was lost, or
        their settlement was, by a standby that took over.
        """
        # Noted before asking, so whatever the workers do meanwhile is left alone.
        next_serial = self.process.next_serial()
        under_way = {serial for worker in self._workers for serial in worker.exchanges}
        known = {claim for worker in self._workers for claim in worker.claims()}
        return [
            row
            for row in await executions.claims_of(self.database, self.process.id)
            if row["claim"] < next_serial
            and row["claim"] not in under_way
            and (row["job_id"], row["claim"]) not in known
        ]


async def put_back(client: Client, declarations: Declarations, claims: Sequence[Row]) -> None:
    await _settle(client, declarations, claims, lambda claim: outcomes.released())


async def fail(
    client: Client, declarations: Declarations, claims: Sequence[Row], error: Exception
) -> None:
    def decide(claim: Row) -> Outcome:
        if task := declarations.tasks.get(claim["task"]):
            return outcomes.judge(task, error, claim["attempt"], declarations.hooks)
        return outcomes.set_aside(client.settings.unknown_task_timeout, crash=error)

    await _settle(client, declarations, claims, decide, ran=True)


async def bury(client: Client, declarations: Declarations, instance: str, reason: str) -> None:
    """Fails the jobs of a child process that is known to have exited, and deregisters it."""
    for process_id in await processes.with_instance(client.database, instance):
        claims = await executions.claims_of(client.database, process_id)
        await fail(client, declarations, claims, ProcessExitError(reason))
        await processes.deregister(client.database, process_id)


async def _settle(
    client: Client,
    declarations: Declarations,
    claims: Sequence[Row],
    decide: Callable[[Row], Outcome],
    *,
    ran: bool = False,
) -> None:
    by_process = defaultdict(list)
    for claim in claims:
        by_process[claim["process_id"]].append((claim, decide(claim)))
    for process_id, decisions in by_process.items():
        stored = {
            str(claim["job_id"]): outcome.stored(claim["claim"], ran=ran)
            for claim, outcome in decisions
        }
        settled = await executions.settle(client.database, process_id, stored)
        client.notifier.send(("queues", "dispatcher"))
        for claim, outcome in decisions:
            if claim["job_id"] in settled:  # and not by another process, which announces it
                _, _, job_id, task, queue, attempt = claim
                ending = outcome.overruled() if settled[job_id] else outcome
                ending.announce(declarations.hooks, job_id, task, queue, attempt, duration=None)
