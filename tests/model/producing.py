"""The steps that make jobs."""

from datetime import timedelta

from hypothesis import strategies as st
from hypothesis.stateful import initialize, precondition, rule

from aioqueue import enqueue_batch, enqueue_many
from aioqueue._store import schedules, submissions
from tests.model.app import UNIQUE, callback, jobs, tick
from tests.model.model import Spec
from tests.model.steps import QUEUES, Steps, on_loop
from tests.model.system import call

_MOST_LIVE_JOBS = 12


@st.composite
def specs(draw, min_size=1, *, but=()):
    """A few jobs, of which some are alike and so share a run."""
    spec = st.builds(
        Spec,
        task=st.sampled_from([task for task in draw(st.runner()).tasks if task not in but]),
        key=st.sampled_from("aabc"),
        queue=st.sampled_from([QUEUES[0], QUEUES[0], *QUEUES]),
        priority=st.sampled_from([1, 1, 1, 0, 2]),
        delayed=st.sampled_from([False] * 5 + [True]),
    )
    runs = draw(st.lists(st.tuples(spec, st.integers(1, 4)), min_size=min_size, max_size=3))
    return [spec for spec, length in runs for _ in range(length)]


def has_room(steps):
    """A long backlog would only take steps from the workers."""
    return len(steps.model.having("due", "claimed")) < _MOST_LIVE_JOBS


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

    @initialize(specs=specs(min_size=3))
    def begin_with_some_jobs(self, specs):
        self.enqueue(specs=specs, tries=1)

    @precondition(has_room)
    @rule(specs=specs(), tries=st.integers(1, 2))
    @on_loop
    async def enqueue(self, specs, tries):
        """A second try is what follows a lost answer."""
        submission = submissions.Submission([call(spec).job for spec in specs])
        token = str(next(self.system.serials))
        for _ in range(tries):
            receipt = await submissions.submit(self.system.database, submission, token, 30)
        self.stored(specs, [(id_, n in receipt.duplicates) for n, id_ in enumerate(receipt.ids)])

    @precondition(has_room)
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

    @precondition(lambda self: self.uncommitted or has_room(self))
    @rule(specs=specs(but=UNIQUE), commits=st.booleans())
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

    @precondition(lambda self: "plain" in self.tasks and has_room(self))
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
