"""The same statements, all at once. No model can follow that, but none of them may deadlock, and
each snapshot must add up.
"""

import asyncio
import itertools
import os
import random

import pytest

from aioqueue import Snooze, enqueue_batch, enqueue_many, events
from aioqueue._core.settings import Worker
from aioqueue._runtime.worker.cursor import Cursor
from aioqueue._runtime.worker.outcomes import Outcome, judge, released, suspended
from aioqueue._store.exchanges import Report, Request
from tests.model import gates
from tests.model.app import DEFINITIONS, TASKS, callback, jobs, message
from tests.model.model import Claim, Model, Spec
from tests.model.snapshot import Snapshot
from tests.model.system import System, call

ROUNDS = 5 * int(os.environ.get("AIOQUEUE_TEST_EXAMPLES", "12"))


class Crowd:
    def __init__(self, system):
        self.system, self.model, self.is_over = system, Model(), False
        self.chance = random.Random(int(os.environ.get("AIOQUEUE_TEST_SEED", "0")))
        self.ids, self.batches, self.values = [], [], itertools.count(1)
        self.sent, self.answers = set(), {}
        """The signals' values, and what each step of each job has been saved with."""

    async def produce(self):
        choose = self.chance.choice
        for _ in range(ROUNDS):
            specs = [
                Spec(choose([*TASKS]), choose("abc"), priority=choose([0, 1, 2])) for _ in range(5)
            ] * choose([1, 2])
            way = choose(["plain", "batch", "after"])
            if way != "batch":
                earlier = [jobs.job(choose(self.ids[-20:])) for _ in self.ids[:2] if way == "after"]
                made = await enqueue_many(call(spec, after=earlier) for spec in specs)
            else:
                batch = await enqueue_batch(map(call, specs), on_finish=callback.prepare(""))
                made = batch.jobs
                self.batches.append(batch)
            self.ids += [job.id for job in made]
            await self.interfere(self.chance.sample(self.ids[-60:], 3))
            await self.send(choose("ab"), commits=choose([True, True, False]))

    async def send(self, key, commits):
        value, sender = next(self.values), self.system.sender
        if commits and self.chance.random() < 0.5:
            await self.system.send(key, value)
        else:
            await sender.execute("BEGIN")
            await message.send(key, value, conn=sender)
            await sender.execute("COMMIT" if commits else "ROLLBACK")
        if commits:
            self.sent.add(value)

    async def interfere(self, ids):
        if self.chance.random() < 0.5:
            await jobs.admin.cancel(ids)
        else:
            await self.system.caller.execute("DELETE FROM aioqueue.jobs WHERE id = $1", ids[0])

    async def work(self, process_id):
        cursor, report = Cursor(Worker().ranges), Report()
        while not self.is_over:
            request = Request(4, 2**20, cursor.scans(float("inf")))
            serial, answer = await self.system.exchange(process_id, report, request)
            cursor.advance(request.scans, 0, answer)
            report = Report()
            for job_id, task in zip(answer.ids, answer.tasks or (), strict=True):
                outcome = await self.take_steps(Claim(job_id, process_id, serial))
                if outcome := outcome or self.outcome_for(DEFINITIONS[task]):
                    outcome.add_handler(DEFINITIONS[task], '{"key": "a"}')
                    report.outcomes.append(outcome.stored(job_id, serial, has_started=True))
                else:
                    report.finished.append(job_id)
                    report.finished_claims.append(serial)

    async def take_steps(self, claim):
        """Some jobs wait for a signal, some for children, and some for both."""
        system, job_id, answers = self.system, claim.job_id, []
        if job_id % 3 == 0:
            answers.append(await system.await_step(claim, "wait", "wait", "ab"[job_id % 2], 0.05))
        if job_id % 7 == 0:
            specs = [Spec(self.chance.choice(["plain", "limited", "handled"]), "a")] * 2
            self.ids += await system.start_children(claim, "children", specs)
            answers.append(await system.await_step(claim, "children", "children", None))
        for step in answers:
            if step.is_saved:
                assert self.answers.setdefault((job_id, step.name), step.value) == step.value
        awaited = [step.name for step in answers if not step.is_saved]
        return suspended(awaited) if awaited else None

    def outcome_for(self, task):
        pause = Snooze(0.01, whole_rate=task.has_rate)
        snoozed = judge(task, pause, 1, jobs.backend.declarations.hooks)
        failed = Outcome(events.JobFailed, ValueError()) if task.on_failure else None
        return self.chance.choice([None, None, failed, released(), snoozed])

    async def dispatch(self):
        while not self.is_over:
            async for _ in self.system.dispatch(self.chance.choice([2, 100])):
                pass

    async def operate(self):
        """Failed jobs hold up their dependents until someone sees to them."""
        while not self.is_over:
            await self.chance.choice([jobs.admin.retry, jobs.admin.discard])(state="failed")

    async def watch(self, producing):
        for task in TASKS:
            for key in "abc":
                self.model.add(len(self.model.jobs), Spec(task, key))  # for the gates' terms
        while not self.is_over:
            is_all_there = producing.done()
            now = await Snapshot.take(self.system.db)
            self.model.paused_rates = {row["key"] for row in now.semaphores if row["is_paused"]}
            claimed = {job_id for job_id, state in now.states.items() if state == "claimed"}
            gates.check_totals(self.model, now, being_settled={*claimed, *now.unswept})
            await self.system.db.execute(
                """UPDATE aioqueue.cooldowns SET started_at = '2000-01-01' WHERE ctid = ANY (ARRAY(
                       SELECT ctid FROM aioqueue.cooldowns FOR UPDATE SKIP LOCKED))"""
            )
            have_ended = set(now.states.values()) <= {"finished", "cancelled", "discarded"}
            self.is_over = is_all_there and have_ended and not (now.semaphores or now.unswept)


@pytest.mark.timeout(300)
async def test_nothing_deadlocks_leaks_or_is_forgotten(dsn):
    system = System()
    await system.open(dsn)
    try:
        crowd = Crowd(system)
        async with asyncio.TaskGroup() as group:
            for _ in range(3):
                group.create_task(crowd.work(await system.register(0)))
            for _ in range(2):
                group.create_task(crowd.dispatch())
            group.create_task(crowd.operate())
            await crowd.watch(group.create_task(crowd.produce()))
        now = await Snapshot.take(system.db)
        received = {(row["job_id"], row["name"]): row["value"] for row in now.steps}
        received |= {step: value and int(value) for step, value in crowd.answers.items()}
        assert sorted([*filter(None, received.values()), *now.signals]) == sorted(crowd.sent)
        for batch in crowd.batches:
            info = await batch.info()
            assert info.finished_at
            assert info.succeeded + info.failed == info.total
        callbacks = "SELECT count(*) FROM aioqueue.jobs WHERE task = 'callback'"
        assert await system.db.fetchval(callbacks) == len(crowd.batches)
    finally:
        await system.close()
