"""All the steps together, and how each sequence ends."""

from aioqueue._store.exchanges import Report
from tests.model.app import jobs
from tests.model.model import ENDINGS, WAITING
from tests.model.operating import OperatorSteps
from tests.model.producing import ProducerSteps
from tests.model.stepping import WorkflowSteps
from tests.model.steps import on_loop
from tests.model.working import Wish, WorkerSteps

_HOLDINGS = ["slots", "semaphores", "cooldowns", "pending_admissions", "unique_keys"]
_HOLDINGS += ["deleted_jobs", "claimed_executions", "batch_additions"]
_HOLDINGS += ["suspended_executions", "signal_waits"]


class QueueMachine(ProducerSteps, WorkerSteps, OperatorSteps):
    def teardown(self):
        if self.is_sound:
            self.wind_up()

    @on_loop
    async def wind_up(self):
        """Whatever has happened, every job can still end, and then nothing is left held."""
        for queue in self.model.paused:
            await jobs.admin.resume(queue)
        self.model.paused.clear()
        await self.drain()
        await self.retry_all()  # which must not make a finished batch call back again
        await self.drain()
        assert len(self.model.having(*ENDINGS)) == len(self.model.jobs)
        assert not self.model.open_batches
        for table in _HOLDINGS:
            assert await self.system.db.fetch(f"TABLE aioqueue.{table}") == [], table

    async def drain(self):
        while True:
            for process_id in self.processes:
                if held := self.running(process_id):
                    report = Report()
                    for job in held:
                        self.tell(report, job, "finishes")
                    await self.system.exchange(process_id, report)
            await self.check()
            await self.dispatch_all()
            await self.end_waits()
            await self.end_cooldowns()
            await self.hasten(self.scheduled())
            await self.dispatch_all()
            waiting = self.model.having(*WAITING)
            await self.exchange(self.processes[0], Report(), Wish())
            if not (self.running() or self.scheduled()) and waiting == self.model.having(*WAITING):
                break

    async def end_waits(self):
        """Only workflows have any."""


class WorkflowMachine(WorkflowSteps, QueueMachine):
    pass
