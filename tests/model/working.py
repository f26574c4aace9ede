"""The steps of workers and dispatchers, their crashes included."""

import pytest
from aioqueue._store.executions import Pruned
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from aioqueue import events
from aioqueue._core.settings import Worker
from aioqueue._runtime.worker.outcomes import Outcome, judge, released
from tests.model import promises
from tests.model.app import jobs
from tests.model.steps import Steps, on_loop, pick, picks, when_any

QUEUE_LISTS = [["*"], ["*"], ["mail", "default"], ["mail*", "*"], ["default"]]


class WorkerSteps(Steps):
    @when_any("due")
    @rule(process=picks, queues=st.sampled_from(QUEUE_LISTS), wanted=st.integers(1, 6))
    @on_loop
    async def dispatch_and_claim(self, process, queues, wanted):
        await self.dispatch_all()
        await self.claim_in_order(pick(self.processes, process), queues, wanted)

    @when_any("due")
    @rule(process=picks, queues=st.sampled_from(QUEUE_LISTS), wanted=st.integers(1, 6))
    @on_loop
    async def claim(self, process, queues, wanted):
        await self.claim_in_order(pick(self.processes, process), queues, wanted)

    async def claim_in_order(self, process_id, queues, wanted):
        ready = [job for job in self.model.having("due") if self.states[job.id] == "ready"]
        ready.sort(key=lambda job: (job.spec.priority, job.id))
        in_order = dict.fromkeys(
            job.id
            for pattern in queues
            for job in ready
            if Worker([pattern]).serves(job.spec.queue) and job.spec.queue not in self.model.paused
        )
        claims = await self.system.claim(process_id, queues, wanted)
        assert [claim.job_id for claim in claims] == list(in_order)[:wanted]
        for claim in claims:
            self.model.claim(claim)

    async def dispatch_all(self):
        while await self.system.dispatch():
            await self.check()
        promises.no_slot_is_idle(self.model, self.states)

    @when_any("claimed")
    @rule(job=picks, tries=st.integers(1, 2))
    @on_loop
    async def start(self, job, tries):
        job = pick(self.model.having("claimed"), job)
        for _ in range(tries):
            await self.system.report(job.claim, started=True)
        self.model.start(job)

    @when_any("claimed")
    @rule(job=picks, result=st.integers(0, 9))
    @on_loop
    async def finish(self, job, result):
        await self.succeed(pick(self.model.having("claimed"), job), result)

    async def succeed(self, job, result):
        await self.system.report(job.claim, result=result)
        self.model.start(job)
        self.model.move(job, "finished")
        job.result = result

    @when_any("claimed")
    @rule(job=picks, wait=st.sampled_from([0, 3600]))
    @on_loop
    async def raise_an_error(self, job, wait):
        job, declarations = pick(self.model.having("claimed"), job), jobs.backend.declarations
        task = declarations.tasks[job.spec.task]
        outcome = judge(task, ValueError(), job.attempts_used + 1, declarations.hooks)
        outcome.delay = wait
        await self.system.report(job.claim, outcome=outcome)
        self.model.raise_in(job, then="scheduled" if wait else "due")

    @when_any("claimed")
    @rule(job=picks)
    @on_loop
    async def raise_an_error_that_no_rule_covers(self, job):
        job = pick(self.model.having("claimed"), job)
        await self.system.report(job.claim, outcome=Outcome(events.JobFailed, ValueError()))
        self.model.raise_in(job, then="failed")

    @when_any("claimed")
    @rule(job=picks, snoozes=st.booleans())
    @on_loop
    async def put_back_or_snooze(self, job, snoozes):
        job = pick(self.model.having("claimed"), job)
        outcome = Outcome(events.JobSnoozed, delay=3600) if snoozes else released()
        await self.system.report(job.claim, outcome=outcome, ran=snoozes or job.has_started)
        if snoozes:
            self.model.start(job)
        self.model.move(job, "scheduled" if snoozes else "due")

    @precondition(lambda self: self.model.old_claims)
    @rule(claim=picks, outcome=st.sampled_from([None, released()]))
    @on_loop
    async def settle_an_old_claim(self, claim, outcome):
        """Changes nothing, even if the same process has claimed the job again."""
        claim = pick(self.model.old_claims[::-1], claim)
        settling = self.system.report(claim, result=-1, outcome=outcome)
        if claim.process_id in self.processes:
            await settling
        else:
            with pytest.raises(Pruned):
                await settling

    @rule(victim=st.integers(0, 1))
    @on_loop
    async def crash(self, victim):
        dead, survivor = self.processes[victim], self.processes[1 - victim]
        assert await self.system.prune(survivor, silent=dead) == [dead]
        await self.system.recover()
        for job in self.model.having("claimed"):
            if job.claim.process_id == dead:
                self.model.raise_in(job)
        self.processes[victim] = await self.system.register()

    @precondition(lambda self: self.model.starts)
    @rule()
    @on_loop
    async def let_a_period_pass(self):
        await self.end_cooldowns()

    async def end_cooldowns(self):
        await self.system.db.execute("UPDATE aioqueue.cooldowns SET ends_at = now()")
        self.model.starts.clear()
