"""The steps of workflows: what their runs save and wait for, and what ends those waits."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from aioqueue import enqueue_many
from aioqueue._store import steps
from aioqueue._store.exchanges import Report
from tests.model import workflows
from tests.model.app import PERIOD, jobs, message
from tests.model.model import Signal, Step
from tests.model.producing import ProducerSteps, has_room, specs
from tests.model.steps import on_loop, pick, picks, when_any
from tests.model.system import call
from tests.model.working import Wish, WorkerSteps

keys = st.sampled_from("aab")
names = st.sampled_from("xy")
waits = st.tuples(st.sampled_from(["wait", "wait", "wait in vain", "sleep"]), keys)
afterwards = st.sampled_from(["waits", "waits", "goes on", "is cancelled"])
# A child that waited for its parent's slot would never start.
children = specs(but=["ordered"]).map(lambda specs: specs[:3])


class WorkflowSteps(ProducerSteps, WorkerSteps):
    async def some_run(self, number):
        """Claims a job if none is running, since that is too rare by chance."""
        if not self.model.having("claimed"):
            await self.dispatch_all()
            await self.exchange(self.processes[0], Report(), Wish(wanted=3))
        if running := self.model.having("claimed"):
            self.model.start(job := pick(running, number))
            return job
        return None

    def begin(self, job, kind, name=None, **terms):
        serial = next(self.system.serials)
        name = name or f"{kind} {serial}"
        return job.steps.setdefault(name, Step(name, kind, serial, **terms))

    @when_any("due", "claimed")
    @rule(job=picks, kind=st.sampled_from(["run", "cursor"]), name=names)
    @on_loop
    async def save_a_step(self, job, kind, name):
        """Only a cursor's value is ever replaced."""
        if job := await self.some_run(job):
            value, step = next(self.system.serials), self.begin(job, kind, f"{kind} {name}")
            assert await self.system.save(job.claim, step.name, kind, value)
            if kind == "cursor" or not step.is_saved:
                step.is_saved, step.value = True, value

    @precondition(lambda self: self.model.old_claims)
    @rule(claim=picks, name=names, specs=children)
    @on_loop
    async def take_steps_under_an_old_claim(self, claim, name, specs):
        claim, system = pick(self.model.old_claims[::-1], claim), self.system
        assert not await system.save(claim, f"cursor {name}", "cursor", -1)
        assert await system.await_step(claim, name, "wait", "a") is None
        assert await system.start_children(claim, name, specs) is None

    @when_any("due", "claimed")
    @rule(job=picks, wanted=st.lists(waits, min_size=1, max_size=2), early=st.none() | keys)
    @on_loop
    async def wait(self, job, wanted, early):
        """A signal may come between the look and the suspension."""
        if job := await self.some_run(job):
            for kind, key in wanted:
                is_timed, key = kind != "wait in vain", None if kind == "sleep" else key
                await self.look_at(
                    job, self.begin(job, kind.split()[0], key=key, is_timed=is_timed)
                )
            if early:
                await self.send(early)
            await self.suspend(job)

    @precondition(lambda self: has_room(self) and self.model.having("due", "claimed"))
    @rule(job=picks, specs=children, tries=st.integers(1, 2), then=afterwards)
    @on_loop
    async def start_children(self, job, specs, tries, then):
        """A second try is what follows a lost answer."""
        if job := await self.some_run(job):
            step = self.begin(job, "children")
            ids, *again = [
                await self.system.start_children(job.claim, step.name, specs) for _ in range(tries)
            ]
            assert not any(again)
            step.children = self.stored(specs, [(child_id, False) for child_id in ids])
            for child in step.children:
                child.parent = job
            if then != "goes on":
                await self.suspend(job)
            if then == "is cancelled" and job.state == "suspended":
                assert await jobs.admin.cancel(job.id)
                self.model.move(job, "cancelled")

    @precondition(lambda self: any(job.open_steps for job in self.model.having("due", "claimed")))
    @rule(process=picks)
    @on_loop
    async def carry_on(self, process):
        """As a job does that runs again from its top."""
        await self.dispatch_all()
        await self.exchange(pick(self.processes, process), Report(), Wish())
        for job in self.model.having("claimed"):
            if job.open_steps:
                self.model.start(job)
                for step in job.open_steps:
                    await self.look_at(job, step)
                await self.suspend(job)

    async def look_at(self, job, step):
        must_end = workflows.is_over(self.model, step) and step.kind != "children"
        must_end &= step.is_overdue or not workflows.older_waits(self.model, step)
        answer = await self.system.await_step(
            job.claim, step.name, step.kind, step.key, PERIOD if step.is_timed else None
        )
        await self.check()
        assert answer.is_saved == step.is_saved >= must_end
        if step.is_saved and step.children:
            rows = await steps.read_children(self.system.database, job.id, step.name, 0)
            for child, row in zip(step.children, rows, strict=True):
                assert (row["id"], row["state"] == "finished") == (child.id, child.has_succeeded)
                assert row["result"] == (child.result and str(child.result))

    async def suspend(self, job):
        if job.open_steps:
            process_id, report = job.claim.process_id, Report()
            self.tell(report, job, "suspends")
            await self.system.exchange(process_id, report)
            await self.check()

    @rule(key=keys, tries=st.integers(1, 2))
    @on_loop
    async def send_a_signal(self, key, tries):
        await self.send(key, tries)

    async def send(self, key, tries=1):
        signal = Signal(key, next(self.system.serials))
        for _ in range(tries):
            await self.system.send(signal.key, signal.value)
        self.model.signals.append(signal)
        await self.check()

    @rule(key=keys, commits=st.booleans())
    @on_loop
    async def begin_or_end_a_senders_transaction(self, key, commits):
        await self.end_sending(commits) if self.unsent else await self.begin_sending(key)

    async def begin_sending(self, key):
        self.unsent = Signal(key, next(self.system.serials))
        await self.system.sender.execute("BEGIN")
        await message.send(key, self.unsent.value, conn=self.system.sender)

    async def end_sending(self, commits):
        await self.system.sender.execute("COMMIT" if commits else "ROLLBACK")
        self.model.signals += [self.unsent] * commits
        self.unsent = None

    @precondition(lambda self: self.timed_steps())
    @rule(step=picks)
    @on_loop
    async def let_a_wait_time_out(self, step):
        await self.time_out(*pick(self.timed_steps(), step))

    def timed_steps(self):
        return [
            (job, step)
            for job in self.model.having("suspended", "claimed", "due")
            for step in job.open_steps
            if step.is_timed and not step.is_overdue
        ]

    async def time_out(self, job, step):
        await self.system.time_out(job.id, step.name)
        step.timed_out = next(self.system.serials)

    @precondition(has_room)
    @rule(specs=specs(), after=st.lists(picks, min_size=1, max_size=3))
    @on_loop
    async def enqueue_dependents(self, specs, after):
        known = [job for job in self.model.jobs.values() if job.state != "deleted"][::-1]
        others = [pick(known, number) for number in after if known]
        handles = [jobs.job(other.id) for other in others]
        made = await enqueue_many(call(spec, after=handles) for spec in specs[:3])
        for spec, job in zip(specs, made, strict=False):
            self.model.add_dependent(job.id, spec, others)

    @precondition(lambda self: self.perishable())
    @rule(job=picks)
    @on_loop
    async def let_a_job_expire(self, job):
        job = pick(self.perishable(), job)
        await self.system.expire(job.id)
        job.has_expired = True

    def perishable(self):
        due = self.model.having("due")
        return [job for job in due if job.spec.task == "expiring" and not job.has_ever_run]

    async def end_waits(self):
        for job, step in self.timed_steps():
            await self.time_out(job, step)
        for job in self.model.having("suspended"):
            for step in job.awaited:
                if step.key and not step.is_timed:
                    await self.send(step.key)
