"""What must be true of the jobs that a claim takes, and of those that it leaves."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from aioqueue._core.settings import Worker
from aioqueue._runtime.worker.cursor import Cursor
from tests.model.model import WAITING


@dataclass
class Claimant:
    """One of a process's workers."""

    queues: list[str]
    tasks: set[str]
    behind: set[int] = field(default_factory=set)
    """Jobs that one of its claims could not have taken, or whose run has been remade since. Only a
    sweep must find those."""
    runs_left: dict = field(default_factory=dict)
    """By job, as of its last claim."""

    def __post_init__(self):
        self.cursor = Cursor(Worker(self.queues).ranges)

    def place_of(self, job):
        """None for a job that it does not serve."""
        for place, pattern in enumerate(self.queues):
            if job.spec.task in self.tasks and Worker([pattern]).serves(job.spec.queue):
                return place, job.spec.priority
        return None


def check_claim(model, claimant, taken, left, overlooked):
    """`taken` is in the claim's order. It need not have found the `overlooked` of those `left`."""
    for job in taken:
        assert claimant.place_of(job), f"{job} is not for this worker"
        assert job.spec.queue not in model.paused, job
    # Turns come before ids, and a job without a key keeps the one that it was given among others.
    fair = {job.spec.priority for job in model.jobs.values() if job.is_fair}

    def place(job):
        return *claimant.place_of(job), 0 if job.spec.priority in fair else job.id

    # An earlier pattern's scan may overlook a job that a later pattern then finds.
    seen = [job for job in taken if job.id not in overlooked]
    claimed = [place(job) for job in seen if job.claim]
    assert claimed == sorted(claimed)
    for job in taken:
        for other in left:
            assert other.id in overlooked or place(job) <= place(other), f"{job} overtook {other}"
            if job.spec == other.spec and _have_their_first_turns(model, job, other):
                assert job.id < other.id, f"{job} overtook {other} of its own key"
        if job.is_ordered:
            for other in model.having(*WAITING, "claimed"):
                if other.gates == job.gates and other.id < job.id:
                    assert other.is_late, f"{job} overtook {other}"


def _have_their_first_turns(model, *jobs):
    """Whether they are fair jobs with the turns that they were enqueued with, and no later job can
    have got the turn of one that was withdrawn.
    """
    if model.having("cancelled", "discarded", "deleted"):
        return False
    requeued = {claim.job_id for claim in model.old_claims}
    return all(
        job.spec.task == "fair" and not (job.spec.delayed or job.is_late or job.id in requeued)
        for job in jobs
    )


class Turns:
    """The first job of a fair key waits for at most one job of each other key in its queue."""

    def __init__(self):
        self._keys = defaultdict(set)
        self._overtakers = {}
        self._shared_with_callers = set()

    def exempt(self, spec):
        """An open transaction hands out turns that nobody else can see yet."""
        self._shared_with_callers.add(_line(spec))

    def note_enqueued(self, job):
        keys = self._keys[_line(job.spec)]
        if job.spec.task == "fair" and not job.spec.delayed and _key(job) not in keys:
            self._overtakers[job.id] = Counter()
        keys.add(_key(job))

    def note_taken(self, model, taken):
        for job in taken:
            self._overtakers.pop(job.id, None)
        for job in taken:
            for first_id, counts in self._overtakers.items():
                first = model.jobs[first_id]
                if first.state == "due" and _line(first.spec) == _line(job.spec):
                    counts[_key(job)] += 1
                    is_exempt = _line(job.spec) in self._shared_with_callers
                    assert is_exempt or counts[_key(job)] == 1, f"{first} is passed over again"


def _line(spec):
    return spec.queue, spec.priority


def _key(job):
    return job.spec.key if job.is_fair else ""
