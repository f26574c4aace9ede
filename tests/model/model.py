"""What the queue should hold, worked out from the promises alone."""

from collections import Counter
from dataclasses import dataclass, field

from tests.model.app import ATTEMPTS, RATES, UNIQUE

ENDINGS = ("finished", "failed", "discarded", "cancelled", "deleted")


@dataclass(frozen=True)
class Spec:
    task: str
    key: str
    queue: str = "default"
    priority: int = 0
    delayed: bool = False


@dataclass(frozen=True)
class Claim:
    job_id: int
    process_id: int
    serial: int


@dataclass
class Job:
    id: int
    spec: Spec
    state: str
    """As in the database, except that "due" stands for both ready and blocked."""
    attempts_used: int = 0
    claim: Claim | None = None
    cancelling: bool = False
    has_started: bool = False
    """Under its current claim."""
    has_ever_run: bool = False
    result: int | None = None

    @property
    def gate(self):
        return self.spec.task, self.spec.key


@dataclass
class Model:
    jobs: dict[int, Job] = field(default_factory=dict)
    paused: set[str] = field(default_factory=set)
    twins: dict[tuple[str, str], int] = field(default_factory=dict)
    starts: Counter = field(default_factory=Counter)
    """By rate key, in the current period."""
    open_batches: dict[str, list[Job]] = field(default_factory=dict)
    expected: list[Spec] = field(default_factory=list)
    """Callbacks and ticks that the database should just have enqueued."""
    old_claims: list[Claim] = field(default_factory=list)

    def having(self, *states):
        return [job for job in self.jobs.values() if job.state in states]

    def twin_of(self, spec):
        return self.twins.get((spec.task, spec.key))

    def add(self, job_id, spec):
        assert job_id not in self.jobs
        job = self.jobs[job_id] = Job(job_id, spec, "scheduled" if spec.delayed else "due")
        if spec.task in UNIQUE:
            self.twins[job.gate] = job_id
        return job

    def claim(self, claim):
        job = self.jobs[claim.job_id]
        assert job.state == "due"
        job.state, job.claim = "claimed", claim
        if UNIQUE.get(job.spec.task) == "waiting":
            self._give_up_key(job)

    def start(self, job):
        if not job.has_started and job.spec.task in RATES:
            self.starts[job.gate] += 1
        job.has_started = job.has_ever_run = True

    def move(self, job, state):
        if job.claim:
            self.old_claims.append(job.claim)
        if job.cancelling and state in ("due", "scheduled", "failed", "discarded"):
            state = "cancelled"
        job.state, job.claim, job.cancelling, job.has_started = state, None, False, False
        if state in ENDINGS:
            self._give_up_key(job)

    def raise_in(self, job, *, then="due"):
        self.start(job)
        job.attempts_used += 1
        self.move(job, then if job.attempts_used < ATTEMPTS else "failed")

    def close_batches(self):
        for name, members in list(self.open_batches.items()):
            if all(job.state in ENDINGS for job in members):
                del self.open_batches[name]
                succeeded = all(job.result is not None for job in members)
                for event in ("success" if succeeded else "failure", "finish"):
                    self.expected.append(Spec("callback", f"{name} {event}"))

    def _give_up_key(self, job):
        if self.twins.get(job.gate) == job.id:
            del self.twins[job.gate]
