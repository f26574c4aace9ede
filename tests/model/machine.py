"""All the steps together, and how each sequence ends."""

from tests.model.app import jobs
from tests.model.model import ENDINGS
from tests.model.operating import OperatorSteps
from tests.model.producing import ProducerSteps
from tests.model.steps import on_loop
from tests.model.working import WorkerSteps


class QueueMachine(ProducerSteps, WorkerSteps, OperatorSteps):
    @on_loop
    async def teardown(self):
        """Whatever has happened, every job can still end, and then nothing is left held."""
        if not self.is_sound:
            return
        for queue in self.model.paused:
            await jobs.admin.resume(queue)
        self.model.paused.clear()
        await self.hasten(self.model.having("scheduled"))
        await self.drain()
        await self.retry_all()  # which must not make a finished batch call back again
        await self.drain()
        assert len(self.model.having(*ENDINGS)) == len(self.model.jobs)
        for table in ("semaphores", "unique_keys", "cooldowns", "pending_admissions"):
            assert await self.system.db.fetch(f"TABLE aioqueue.{table}") == [], table

    async def drain(self):
        while True:
            for job in self.model.having("claimed"):
                await self.succeed(job, 0)
                await self.check()
            await self.end_cooldowns()
            await self.check()
            await self.dispatch_all()
            await self.claim_in_order(self.processes[0], ["*"], 1000)
            if not self.model.having("claimed"):
                break
