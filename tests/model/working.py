"""The steps of workers, their crashes included."""

import json
import math
import time
from contextlib import nullcontext
from dataclasses import dataclass

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from aioqueue import Snooze, events
from aioqueue._runtime.worker.outcomes import Outcome, judge, released, suspended
from aioqueue._store.exchanges import Pruned, Report, Request
from tests.model import order, promises
from tests.model.app import DEFINITIONS, PERIOD, jobs
from tests.model.dispatching import DispatcherSteps, batch_sizes
from tests.model.model import Claim
from tests.model.snapshot import Snapshot
from tests.model.steps import on_loop, pick, picks, when_any
from tests.model.system import tasks_of

PLENTY = 2**20
NEWS = ["finishes", "returns", "starts", "raises", "raises and waits", "fails"]
NEWS += ["is put back", "snoozes", "pauses its rate"]


@dataclass(frozen=True)
class Wish:
    queues: tuple[str, ...] = ("*",)
    wanted: int = 1000
    sweeps: bool = True
    most_bytes: int = PLENTY
    takes_one_suspect: bool = True


wishes = st.builds(
    Wish,
    queues=st.sampled_from([("*",), ("*",), ("mail", "default"), ("mail*", "*"), ("default",)]),
    wanted=st.sampled_from([2, 1, 1, 3, 6]),
    sweeps=st.sampled_from([False, False, True]),
    most_bytes=st.sampled_from([PLENTY, PLENTY, PLENTY, 25]),
    takes_one_suspect=st.sampled_from([True, True, False]),
)
reports = st.lists(st.tuples(picks, st.sampled_from(NEWS)), min_size=1, max_size=4)


class WorkerSteps(DispatcherSteps):
    @when_any("due")
    @rule(process=picks, wishes=st.lists(wishes, min_size=1, max_size=2), size=batch_sizes)
    @on_loop
    async def dispatch_and_claim(self, process, wishes, size):
        await self.dispatch_all(size)
        for wish in wishes:
            await self.exchange(pick(self.processes, process), Report(), wish)

    @when_any("due")
    @rule(process=picks, wish=wishes)
    @on_loop
    async def claim(self, process, wish):
        await self.exchange(pick(self.processes, process), Report(), wish)

    @precondition(lambda self: self.running())
    @rule(process=picks, news=reports, tries=st.integers(1, 2))
    @on_loop
    async def settle(self, process, news, tries):
        """A second try is what follows a lost answer."""
        process_id, report = self.report_on_some(process, news)
        for _ in range(tries):
            await self.system.exchange(process_id, report)

    @when_any("due", "claimed")
    @rule(process=picks, wish=wishes, rounds=st.lists(reports, min_size=2, max_size=4))
    @on_loop
    async def keep_working(self, process, wish, rounds):
        """Each exchange settles some jobs and claims more, from where the last one got to."""
        for news in rounds:
            if self.running():
                await self.exchange(*self.report_on_some(process, news), wish)
            else:
                await self.dispatch_all()
                await self.exchange(pick(self.processes, process), Report(), wish)

    def running(self, process_id=None):
        """Deleted jobs among them."""
        held = [job for job in self.model.jobs.values() if job.claim]
        return [job for job in held if process_id in (None, job.claim.process_id)]

    def report_on_some(self, process, news):
        process_id = pick(self.running(), process).claim.process_id
        held, report = self.running(process_id), Report()
        for job_id, event in {pick(held, job).id: event for job, event in news}.items():
            self.tell(report, self.model.jobs[job_id], event)
        return process_id, report

    def tell(self, report, job, event):
        """Adds to the report, and does the same to the model."""
        model, serial = self.model, job.claim.serial
        if event == "starts":
            report.started.append(job.id)
            report.started_claims.append(serial)
            if job.state != "deleted":
                model.start(job)
        elif job.state == "deleted":
            report.outcomes.append(released().stored(job.id, serial, has_started=True))
            model.move(job, "deleted")
        elif event in ("finishes", "returns"):
            report.finished.append(job.id)
            report.finished_claims.append(serial)
            if event == "returns":
                report.result_ids.append(job.id)
                report.results.append(str(job.id))
            model.succeed(job, job.id if event == "returns" else None)
        else:
            has_started = job.has_started or event not in ("is put back", "has expired")
            outcome = self.outcome_of(job, event)
            outcome.add_handler(DEFINITIONS[job.spec.task], json.dumps({"key": job.spec.key}))
            report.outcomes.append(outcome.stored(job.id, serial, has_started=has_started))

    def outcome_of(self, job, event):
        def judged(error):
            task, hooks = DEFINITIONS[job.spec.task], jobs.backend.declarations.hooks
            return judge(task, error, job.attempts_used + 1, hooks)

        if event == "is put back":
            self.model.interrupt(job, "due", has_started=job.has_started)
            return released()
        if event == "has expired":
            self.model.move(job, "discarded")
            return Outcome(events.JobDiscarded)
        if event == "suspends":
            outcome = suspended([step.name for step in job.open_steps])
            self.model.interrupt(job, "suspended", has_started=True)
            return outcome
        if event == "fails":
            self.model.raise_in(job, then="failed")
            return Outcome(events.JobFailed, ValueError())
        if event in ("raises", "raises and waits"):
            outcome = judged(ValueError())
            outcome.delay = 0 if event == "raises" else 3600
            self.model.raise_in(job, then="scheduled" if outcome.delay else "due")
            return outcome
        rates = job.rates if event == "pauses its rate" else []
        self.model.paused_rates.update(rates)
        self.model.interrupt(job, "scheduled", has_started=True)
        return judged(Snooze(PERIOD, whole_rate=bool(rates)))

    async def exchange(self, process_id, report, wish):
        claimant = self.claimants.setdefault(
            (process_id, wish.queues),
            order.Claimant([*wish.queues], tasks_of(self.processes.index(process_id))),
        )
        scans = claimant.cursor.scans(math.inf if wish.sweeps else -math.inf)
        request = Request(wish.wanted, wish.most_bytes, scans, wish.takes_one_suspect)
        sent_at = time.monotonic()
        serial, answer = await self.system.exchange(process_id, report, request)
        claimant.cursor.advance(scans, sent_at, answer)
        await self.system.end_deferrals()

        now = await Snapshot.take(self.system.db)
        promises.callbacks_and_ticks_come_once(self.model, now)
        for job_id in answer.ids:
            self.model.claim(Claim(job_id, process_id, serial))
        self.check_claim(claimant, wish, report, answer, now)
        promises.check(self.model, self.snapshot, now)
        self.snapshot = now
        await self.settle_unstartable(process_id, answer)

    def check_claim(self, claimant, wish, report, answer, now):
        model, before = self.model, self.snapshot.states
        settled = {outcome["job_id"] for outcome in report.outcomes}
        claimed = [model.jobs[job_id] for job_id in answer.ids]
        assert sum(job.is_suspect for job in claimed) <= wish.takes_one_suspect
        due = model.having("due")
        deferred = [
            job for job in due if now.states[job.id] == "scheduled" != before.get(job.id, "new")
        ]
        left = [
            job
            for job in due
            if now.states[job.id] == "ready"
            and claimant.place_of(job)
            and job.spec.queue not in model.paused
        ]
        claimant.behind.update(
            job_id for job_id, run in claimant.runs_left.items() if now.run_of.get(job_id) != run
        )
        # It finds whatever its own settling has made ready.
        overlooked = set() if wish.sweeps else claimant.behind - settled
        overlooked = {job_id for job_id in overlooked if before.get(job_id) == "ready"}
        taken = claimed + deferred
        order.check_claim(model, claimant, taken, left, overlooked)
        self.turns.note_taken(model, taken)

        assert len(taken) <= wish.wanted
        if any(job.id not in overlooked for job in left):
            assert answer.has_more
            if not now.unswept:  # or they took up some of the claim
                assert len(taken) >= (wish.wanted if wish.most_bytes == PLENTY else 1)
        known = {*model.jobs, *(job_id for job_id, _ in self.uncommitted)}
        claimant.behind |= known - {job.id for job in left}
        claimant.runs_left = {job.id: now.run_of[job.id] for job in left}

    async def settle_unstartable(self, process_id, answer):
        """Those whose rate has been paused, and those that have been cancelled or have expired."""
        postponed = {each["job_id"] for each in json.loads(answer.postponements or "[]")}
        expiring = [d for d in json.loads(answer.details or "[]") if d["expires_in"] is not None]
        expired = {id_ for each in expiring if each["expires_in"] <= 0 for id_ in each["job_ids"]}
        report = Report()
        for job in [self.model.jobs[job_id] for job_id in answer.ids]:
            is_paused = not self.model.paused_rates.isdisjoint(job.rates)
            assert (job.id in postponed) == (is_paused or job.cancelling), job
            assert (job.id in expired) == job.has_expired, job
            if job.id in postponed | expired:
                self.tell(report, job, "is put back" if job.id in postponed else "has expired")
        if report.outcomes:
            await self.system.exchange(process_id, report)
            await self.check()

    @precondition(lambda self: any(job.rates for job in self.model.having("due")))
    @rule(process=picks)
    @on_loop
    async def pause_a_rate_that_others_have_passed(self, process):
        """Too many steps in a row to be left to chance."""
        process_id, wish = pick(self.processes, process), Wish(wanted=1)
        await self.dispatch_all()
        await self.exchange(process_id, Report(), wish)
        report = Report()
        for job in self.running(process_id)[-1:]:
            self.tell(report, job, "pauses its rate")
        await self.exchange(process_id, report, wish)

    @precondition(lambda self: self.model.old_claims)
    @rule(claim=picks)
    @on_loop
    async def settle_an_old_claim(self, claim):
        """Changes nothing, even if the same process has claimed the job again."""
        claim = pick(self.model.old_claims[::-1], claim)
        ids, serials = [claim.job_id], [claim.serial]
        outcome = released(rate_pause=PERIOD).stored(*ids, *serials, has_started=True)
        is_pruned = claim.process_id not in self.processes
        with pytest.raises(Pruned) if is_pruned else nullcontext():
            report = Report(ids, serials, ids, ["-1"], [outcome], ids, serials)
            await self.system.exchange(claim.process_id, report)

    @precondition(lambda self: self.running())
    @rule(victim=st.integers(0, 1))
    @on_loop
    async def crash(self, victim):
        dead, survivor = self.processes[victim], self.processes[1 - victim]
        assert await self.system.prune(survivor, silent=dead) == [dead]
        await self.system.recover()
        self.model.crash(self.running(dead))
        self.processes[victim] = await self.system.register(victim)
