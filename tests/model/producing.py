"""The steps that make jobs."""

from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import rule

from aioqueue import enqueue_batch, enqueue_many
from aioqueue._store import schedules, submissions
from tests.model.app import TASKS, UNIQUE, callback, jobs, tick
from tests.model.model import Spec
from tests.model.steps import QUEUES, Steps, on_loop
from tests.model.system import call


def specs(tasks=tuple(TASKS), min_size=1):
    """A few jobs of up to two tasks, so that they contend, and some alike, which share a run."""

    def of(chosen):
        spec = st.builds(
            Spec,
            task=st.sampled_from(chosen),
            key=st.sampled_from("aabc"),
            queue=st.sampled_from([QUEUES[0], *QUEUES]),
            priority=st.integers(0, 2),
            delayed=st.sampled_from([False, False, False, True]),
        )
        runs = st.lists(st.tuples(spec, st.integers(1, 4)), min_size=min_size, max_size=3)
        return runs.map(lambda runs: [spec for spec, length in runs for _ in range(length)])

    return st.lists(st.sampled_from(tasks), min_size=1, max_size=2).flatmap(of)


class ProducerSteps(Steps):
    def stored(self, specs, answers):
        """Each answer is an id, and whether that is a duplicate's."""
        new = []
        for spec, (job_id, is_duplicate) in zip(specs, answers, strict=True):
            assert self.model.twin_of(spec) == (job_id if is_duplicate else None)
            if not is_duplicate:
                new.append(self.model.add(job_id, spec))
                self.turns.note_enqueued(new[-1])
        return new

    @rule(specs=specs(), tries=st.integers(1, 2))
    @on_loop
    async def enqueue(self, specs, tries):
        """A second try is what follows a lost answer."""
        submission = submissions.Submission([call(spec).job for spec in specs])
        token = str(next(self.system.serials))
        for _ in range(tries):
            receipt = await submissions.submit(self.system.database, submission, token, 30)
        self.stored(specs, [(id_, n in receipt.duplicates) for n, id_ in enumerate(receipt.ids)])

    @rule(specs=specs(min_size=0))
    @on_loop
    async def enqueue_batch(self, specs):
        name = str(next(self.system.serials))
        callbacks = {
            f"on_{event}": callback.prepare(f"{name} {event}")
            for event in ("success", "failure", "finish")
        }
        batch = await enqueue_batch(map(call, specs), **callbacks)
        answers = [(job.id, job.duplicate) for job in batch.jobs]
        self.model.open_batches[name] = self.stored(specs, answers)

    @rule(specs=specs([name for name in TASKS if name not in UNIQUE]), commits=st.booleans())
    @on_loop
    async def begin_or_end_a_callers_transaction(self, specs, commits):
        """While it is open, its jobs are invisible and must hold up no other step."""
        caller = self.system.caller
        if not self.uncommitted:
            await caller.execute("BEGIN")
            made = await enqueue_many(map(call, specs), conn=caller)
            self.uncommitted = [(job.id, spec) for job, spec in zip(made, specs, strict=True)]
            for spec in specs:
                self.turns.exempt(spec)
            return
        await caller.execute("COMMIT" if commits else "ROLLBACK")
        for job_id, spec in self.uncommitted if commits else ():
            self.model.add(job_id, spec).is_late = True
        self.uncommitted = []

    @rule(schedulers=st.integers(1, 3))
    @on_loop
    async def fire_a_tick(self, schedulers):
        await jobs.admin.schedule("hourly", 3600, tick.prepare("tick"))
        [row] = await schedules.upcoming(self.system.database, self.processes[0], 10)
        due_at = row["next_run_at"]
        firing = {"key": "hourly", "declared_at": row["declared_at"], "due_at": due_at}
        firing |= {"ticks": [due_at], "next_run_at": due_at + timedelta(hours=1)}
        for _ in range(schedulers):
            await schedules.fire(self.system.database, [firing])
        self.model.expected.append(Spec("tick", "tick"))
