"""The steps that people take."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from aioqueue import JobStateError
from tests.model.app import jobs
from tests.model.model import WAITING
from tests.model.steps import QUEUES, Steps, on_loop, pick, picks, when_any


class OperatorSteps(Steps):
    @precondition(lambda self: self.model.jobs)
    @rule(job=picks, action=st.sampled_from(["cancel", "discard", "delete"]))
    @on_loop
    async def get_rid_of(self, job, action):
        job = pick(list(self.model.jobs.values()), job)
        is_waiting = job.state in WAITING
        if action == "delete":
            await self.system.db.execute("DELETE FROM aioqueue.jobs WHERE id = $1", job.id)
            self.model.delete(job)
        elif action == "cancel":
            assert await jobs.admin.cancel(job.id) == (is_waiting or job.state == "claimed")
            job.cancelling = job.state == "claimed"
            if is_waiting:
                self.model.move(job, "cancelled")
        elif job.state == "claimed":
            with pytest.raises(JobStateError):
                await jobs.admin.discard(job.id)
        else:
            applies = is_waiting or job.state == "failed"
            assert await jobs.admin.discard(job.id) == applies
            if applies:
                self.model.move(job, "discarded")

    @when_any("failed")
    @rule()
    @on_loop
    async def retry_the_failed(self):
        await self.retry_all()

    async def retry_all(self):
        failed = self.model.having("failed")
        assert await jobs.admin.retry(state="failed") == len(failed)
        for job in failed:
            job.attempts_used, job.is_late, job.was_retried = 0, True, True
            self.model.move(job, "due")

    @precondition(lambda self: self.scheduled())
    @rule(job=picks)
    @on_loop
    async def run_now(self, job):
        await self.hasten([pick(self.scheduled(), job)])

    def scheduled(self):
        """Leaves out the ordered jobs that are still behind another."""
        waiting = self.model.having("scheduled")
        return [job for job in waiting if self.snapshot.states[job.id] == "scheduled"]

    async def hasten(self, scheduled):
        assert await jobs.admin.run_now([job.id for job in scheduled]) == len(scheduled)
        for job in scheduled:
            self.model.move(job, "due")

    @rule(queue=st.sampled_from(QUEUES))
    @on_loop
    async def pause_or_resume(self, queue):
        await (jobs.admin.resume if queue in self.model.paused else jobs.admin.pause)(queue)
        self.model.paused ^= {queue}
