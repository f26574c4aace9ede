"""Settles the claims that no running job stands behind."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import orjson

from aioqueue._client.client import Client
from aioqueue._core.errors import JobTimeoutError, ProcessExitError, ProcessPrunedError
from aioqueue._runtime.fence import Fence
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.roles.unknown_tasks import UnknownTasks
from aioqueue._runtime.worker import outcomes
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.role import WorkerRole
from aioqueue._store import claims, dispatching, processes
from aioqueue._store.connection.database import Database, Row
from aioqueue._tasks.declarations import Declarations

_BATCH_SIZE = 1000
_DOUBT = 600.0
"""For how long a statement sent on a lost connection is expected to be able to arrive."""
_AUDIT_INTERVAL = 30.0
"""When nothing is in doubt. A failover can pass without any statement failing."""


class Recovery(Role):
    """Looks after the jobs of dead processes, stray claims, removed limits and unknown tasks."""

    name = "recovery"

    def __init__(self, process: Process, workers: Sequence[WorkerRole], fence: Fence) -> None:
        super().__init__(process)
        self._workers = workers
        self._fence = fence
        self._audited_at = time.monotonic()
        self._unknown_tasks = UnknownTasks(process)

    async def poll(self) -> float:
        process, client = self.process, self.process.client
        now = time.monotonic()
        if now - process.claims_doubted_at < _DOUBT or now - self._audited_at > _AUDIT_INTERVAL:
            await put_back(client, process.declarations, await self._stray_claims())
            self._audited_at = now

        await self.refund_interrupted_jobs()
        size = self.budget(_BATCH_SIZE)
        if orphans := await claims.orphaned(self.database, size):
            await recover(client, process.declarations, orphans)

        if await dispatching.reconcile_gates(self.database):
            client.notifier.send(("dispatcher",))
        abandoned = await self._unknown_tasks.claim_abandoned() if self._workers else []
        await _settle(client, process.declarations, abandoned, self._unknown_tasks.failure)
        return 0 if len(orphans) == size or abandoned else self.settings.heartbeat_interval

    async def refund_interrupted_jobs(self) -> None:
        """Others cannot tell a process that was cut off from one that crashed."""
        client = self.process.client
        for process_id, job_ids in self._fence.taken_for_crashed().items():
            held = await claims.of_process(self.database, process_id)
            unsettled = [claim for claim in held if claim["job_id"] in job_ids]
            await put_back(client, self.process.declarations, unsettled)
            message = str(_pruned_error(process_id))
            tasks = self.process.declarations.tasks
            handled = [name for name, task in tasks.items() if task.on_failure]
            locked = await processes.refund_attempts(self.database, job_ids, message, handled)
            self._fence.forget(process_id, set(job_ids) - locked)
            client.notifier.send(("queues", "dispatcher"))

    async def _stray_claims(self) -> list[Row]:
        """This process's claims that its workers know nothing of: their answer was lost, or
        their settlement was, by a standby that took over.
        """
        # Noted before asking, so whatever the workers do meanwhile is left alone.
        next_serial = self.process.next_serial()
        under_way = self.process.serials_under_way.copy()
        known = {claim for worker in self._workers for claim in worker.claims()}
        return [
            row
            for row in await claims.of_process(self.database, self.process.id)
            if row["claim"] < next_serial
            and row["claim"] not in under_way
            and (row["job_id"], row["claim"]) not in known
        ]


async def put_back(client: Client, declarations: Declarations, held: Sequence[Row]) -> None:
    await _settle(client, declarations, held, lambda claim: outcomes.released())


async def recover(client: Client, declarations: Declarations, orphans: Sequence[Row]) -> None:
    """Settles the claims of pruned processes."""
    stopped = await processes.stopped(client.database)
    after_crash = _crash_judge(declarations, orphans)

    def decide(claim: Row) -> Outcome:
        process_id = claim["process_id"]
        if process_id in stopped:
            return after_stop(declarations, claim, stopped[process_id])
        return after_crash(claim, _pruned_error(process_id))

    await _settle(client, declarations, orphans, decide, has_started=True)


async def bury(
    client: Client, declarations: Declarations, instance: str, reason: str, *, has_crashed: bool
) -> None:
    """Settles the jobs of a child process that is known to have exited, and deregisters it."""
    error = ProcessExitError(reason)
    for child_id, is_stopping, overdue in await processes.with_instance(client.database, instance):
        held = await claims.of_process(client.database, child_id)
        if is_stopping and not has_crashed:
            decide = partial(after_stop, declarations, overdue=overdue)
        else:
            decide = partial(_crash_judge(declarations, held), error=error)
        await _settle(client, declarations, held, decide, has_started=True)
        await processes.deregister(client.database, child_id)
    await client.activity.record()  # a parent has no heartbeat to do it


def after_stop(declarations: Declarations, claim: Row, overdue: Collection[int]) -> Outcome:
    """A graceful stop uses no attempt, unless the job had run past its timeout."""
    if claim["job_id"] not in overdue:
        return outcomes.released()
    error = JobTimeoutError("Ran past its timeout, and had not ended when its process stopped")
    return _by_retry_rules(declarations, claim, error)


def _crash_judge(declarations: Declarations, held: Sequence[Row]) -> Callable[..., Outcome]:
    """After one crash its jobs run again all at once, since most crashes are no job's fault.

    If several of them are then in a second one, that uses no attempt: it makes them suspects,
    which run apart, so that only the one to blame is in a third.
    """
    crashed_before = Counter(claim["process_id"] for claim in held if claim["crashes"])

    def judge(claim: Row, error: Exception) -> Outcome:
        if claim["crashes"] == 1 and crashed_before[claim["process_id"]] > 1:
            return outcomes.released(has_crashed=True)
        return _by_retry_rules(declarations, claim, error)

    return judge


def _by_retry_rules(declarations: Declarations, claim: Row, error: Exception) -> Outcome:
    if task := declarations.tasks.get(claim["task"]):
        counted = orjson.loads(claim["errors_by_rule"] or "{}")
        return outcomes.judge(task, error, claim["attempt"], declarations.hooks, counted)
    return outcomes.unjudged(error)


def _pruned_error(process_id: int) -> ProcessPrunedError:
    """The id lets that process find the error again, if it comes back."""
    return ProcessPrunedError(
        f"The process that ran this job ({process_id}) stopped showing signs of life"
    )


async def stored_outcome(
    database: Database, declarations: Declarations, claim: Row, outcome: Outcome, has_started: bool
) -> dict[str, Any]:
    task = declarations.tasks.get(claim["task"])
    if task and task.on_failure and outcome.state == "failed":
        outcome.add_handler(task, await claims.arguments_of(database, claim["job_id"]))
    return outcome.stored(claim["job_id"], claim["claim"], has_started=has_started)


async def _settle(
    client: Client,
    declarations: Declarations,
    held: Sequence[Row],
    decide: Callable[[Row], Outcome],
    *,
    has_started: bool = False,
) -> None:
    by_process = defaultdict(list)
    for claim in held:
        by_process[claim["process_id"]].append((claim, decide(claim)))
    for process_id, decisions in by_process.items():
        stored = [
            await stored_outcome(client.database, declarations, claim, outcome, has_started)
            for claim, outcome in decisions
        ]
        settled = await claims.settle(client.database, process_id, stored)
        client.notifier.send(("queues", "dispatcher"))
        for claim, outcome in decisions:
            if claim["job_id"] in settled:  # and not by another process, which announces it
                job_id, task, queue, attempt = itemgetter("job_id", "task", "queue", "attempt")(
                    claim
                )
                ending = outcome.overruled() if settled[job_id] else outcome
                ending.count(client.activity, task, queue, duration=None)
                metadata = orjson.loads(claim["metadata"] or "{}")
                ending.announce(declarations.hooks, job_id, task, queue, attempt, None, metadata)
