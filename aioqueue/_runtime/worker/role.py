"""Claims jobs for its free slots, runs them, and reports what became of them."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence
from itertools import chain

import anyio

from aioqueue import events
from aioqueue._core.logs import logs_each_job
from aioqueue._core.settings import Worker
from aioqueue._runtime.process import Process
from aioqueue._runtime.role import Role
from aioqueue._runtime.worker.cursor import Cursor
from aioqueue._runtime.worker.execution import Execution, Interruption, blank_context
from aioqueue._runtime.worker.outcomes import Outcome
from aioqueue._runtime.worker.overdue import Overdue
from aioqueue._store import dispatching, executions
from aioqueue._store.connection.database import Row
from aioqueue._store.executions import ATTEMPT, ID, QUEUE, SLOTS, TASK, WAITED, Report

_LARGEST_EXCHANGE = 1000
_LARGEST_RESULTS = 16 * 2**20
_IDLE = 3600.0
_SUCCESS = Outcome(events.JobFinished)


class WorkerRole(Role):
    """Each step is one round trip that settles finished jobs and claims as many new ones.

    Two steps run at once, each for half the slots, so Python and PostgreSQL work side by side.
    """

    name = "worker"
    lanes = 2

    def __init__(
        self, process: Process, worker: Worker, present: Callable[[Execution], object]
    ) -> None:
        super().__init__(process)
        self.worker = worker
        self.present = present
        self.loop = asyncio.get_running_loop()
        self.hooks = process.hooks
        self.tasks = process.declarations.tasks
        self.middleware = process.hooks.middleware
        self.keeps_finished = self.settings.keep_finished != 0
        self.is_observed = False
        self.threads = anyio.CapacityLimiter(worker.concurrency)
        self.running: set[Execution] = set()
        self.overdue = Overdue(process)
        self.may_claim = True
        self.found_nothing = False
        self._done: list[Execution] = []
        self._started: list[int] = []
        self.exchanges: dict[int, list[Execution]] = {}
        """Those under way, by serial, each with the jobs that it is settling."""
        self._occupied = 0
        """Slots that are running, awaiting their settlement, or being claimed for."""
        self._share = min(math.ceil(worker.concurrency / self.lanes), _LARGEST_EXCHANGE)
        self._cursor = Cursor(worker)
        self._has_second_gates = any(len(task.gates) > 1 for task in self.tasks.values())
        """A waiter that passes its first gate needs a dispatcher to admit it at the second."""
        self._has_backlog = False
        self._next_claim_at = 0.0
        self._next_adoption_at = 0.0
        process.on_leave.append(lambda: self.interrupt_all(Interruption.PRUNED))

    @property
    def is_settled(self) -> bool:
        """Whether the database has heard of every job that is no longer running."""
        return self._occupied == len(self.running)

    @property
    def is_hung(self) -> bool:
        return self.overdue.hung >= self.worker.concurrency

    def problem(self) -> str | None:
        return "jobs past their timeout hold every slot" if self.is_hung else super().problem()

    def wake(self) -> None:
        self._next_claim_at = 0
        self._cursor.owes_sweep = True
        self.wakeup.set()

    def notice(self, topics: Collection[str]) -> None:
        if "adoption" in topics:
            self._next_adoption_at = 0
        for topic in topics:
            if topic == "queues" or (topic.startswith("queue:") and self.worker.serves(topic[6:])):
                self.wake()
                return

    def allow_claims(self, is_allowed: bool) -> None:
        self.may_claim = is_allowed
        self.wakeup.set()

    def interrupt_all(self, reason: Interruption) -> None:
        for execution in self.running:
            execution.interrupt(reason)

    def claims(self) -> set[tuple[int, int]]:
        """The job and serial of each claim that this worker has yet to see settled."""
        held = chain(self.running, self._done, *self.exchanges.values())
        return {(execution.row[ID], execution.claim) for execution in held}

    def collect(self, execution: Execution) -> None:
        self.running.remove(execution)
        if not self._done:
            self.wakeup.set()
        self._done.append(execution)

    def collect_start(self, job_id: int) -> None:
        self._started.append(job_id)
        self.wakeup.set()

    async def poll(self) -> float:
        now = time.monotonic()
        done, report = self._take_done()
        free = self.worker.concurrency - self._occupied + len(done)
        is_spent = self.process.jobs_started >= self.process.job_quota
        is_closed = (
            self.process.stopping or self.process.is_cut_off or is_spent or not self.may_claim
        )
        wanted = 0 if is_closed else min(free, self._share)
        should_claim = wanted and (self._has_backlog or now >= self._next_claim_at)
        if not (should_claim or done or report.started):
            return self._next_claim_at - now if wanted else _IDLE

        self._next_claim_at = now + self.worker.polling_interval
        if self._done or (self._has_backlog and 0 < wanted < free):
            self.wakeup.set()  # for the other lane
        reserved = max(0, wanted - len(done))
        self._occupied += reserved
        process_id, serial = self.process.id, self.process.next_serial()
        self.exchanges[serial] = done
        sent_at = time.time()  # the monotonic clock stands still while a machine sleeps
        try:
            if wanted and now >= self._next_adoption_at:
                await self._adopt(wanted)
            scans = self._cursor.scans(now) if wanted else []
            rows = await executions.exchange(
                self.database, process_id, serial, wanted, scans, report, self.keeps_finished
            )
        except BaseException as error:
            self._done += done
            self._started += report.started
            self._next_claim_at, self._cursor.owes_sweep = 0, True
            if process_id != self.process.id and isinstance(error, executions.Pruned):
                return 0  # old news
            self.process.doubt_claims()
            raise
        finally:
            self._occupied -= reserved
            del self.exchanges[serial]

        self._occupied -= len(done)
        if time.time() - sent_at > self.settings.prune_after:
            self.process.doubt_claims()  # others may have taken these jobs over meanwhile
        elif process_id == self.process.id:
            self._start(rows, serial)
        if wanted:
            self._plan_next_claim(scans, now, rows, is_full=len(rows) == wanted)
        if done:
            self._announce(done, report)
        return 0

    async def _adopt(self, wanted: int) -> None:
        """Takes back jobs that other workers set aside, and only as many as it is about to claim:
        any more, and those workers would claim them again.
        """
        self._next_adoption_at = time.monotonic() + self.settings.heartbeat_interval
        if await dispatching.adopt(self.database, list(self.tasks), self.worker.queues, wanted):
            self._next_adoption_at = self._cursor.next_sweep_at = 0
            self.process.client.notifier.deliver(("dispatcher",))

    def _take_done(self) -> tuple[list[Execution], Report]:
        report = Report()
        if self._started:
            report.started, self._started = self._started, []
        done = self._done[: self._share]
        size = 0
        for count, execution in enumerate(done):
            if size > _LARGEST_RESULTS:
                del done[count:]
                break
            if execution.claim <= self.process.last_void_serial:
                continue  # claimed under an id that has been pruned
            job_id = execution.row[ID]
            if outcome := execution.outcome:
                ran = execution.began is not None
                report.outcomes[str(job_id)] = outcome.stored(execution.claim, ran=ran)
                continue
            report.finished.append(job_id)
            if execution.claim not in report.claims:
                report.claims.append(execution.claim)
            if execution.result is not None:
                report.results[str(job_id)] = execution.result
                size += len(execution.result)
        del self._done[: len(done)]
        return done, report

    def _start(self, rows: Sequence[Row], serial: int) -> None:
        self.is_observed = bool(self.hooks.listeners) or logs_each_job()
        self._occupied += len(rows)
        create_task, add = self.loop.create_task, self.running.add
        is_stopping = self.process.stopping
        waited = 0.0
        for row in rows:
            execution = Execution(self, row, serial)
            add(execution)
            waited += row[WAITED]
            context = blank_context(row[TASK], row[QUEUE], row[ATTEMPT]).copy()
            execution.runner = create_task(execution.run(), context=context)
            if is_stopping:
                execution.interrupt(Interruption.SHUTDOWN)
        self.process.jobs_started += len(rows)
        self.process.activity.started += len(rows)
        self.process.activity.seconds_waited += waited

    def _plan_next_claim(
        self, scans: list[executions.Scan], sent_at: float, rows: Sequence[Row], *, is_full: bool
    ) -> None:
        self._cursor.advance(scans, sent_at, rows)
        self.found_nothing = not rows
        self._has_backlog = is_full
        if is_full:
            self._cursor.owes_sweep = True
        elif self._cursor.owes_sweep:
            self._next_claim_at = min(self._next_claim_at, self._cursor.next_sweep_at)

    def _announce(self, done: Sequence[Execution], report: Report) -> None:
        client, activity = self.process.client, self.process.activity
        activity.finished += len(report.finished)
        activity.errored += sum("error" in outcome for outcome in report.outcomes.values())
        freed_slots = any(each.row[SLOTS] for each in done)
        if report.outcomes or report.started or (freed_slots and self._has_second_gates):
            client.notifier.send(("queues", "dispatcher"))
        elif freed_slots or any(each.details and each.details.get("batch_id") for each in done):
            client.notifier.send(("queues",))  # for the waiters or callbacks that they let in
        if any("unknown" in outcome for outcome in report.outcomes.values()):
            client.notifier.send_elsewhere(("adoption",))
        if client.results.waiters and any(each.row[ID] in client.results.waiters for each in done):
            client.results.wakeup.set()

        if report.outcomes or self.is_observed:
            for execution in done:
                row = execution.row
                if execution.claim > self.process.last_void_serial:
                    outcome = execution.outcome or _SUCCESS
                    if row[ID] in report.cancelled:
                        outcome = outcome.overruled()
                    outcome.announce(
                        self.hooks, row[ID], row[TASK], row[QUEUE], row[ATTEMPT], execution.duration
                    )
