"""What the queue should hold, worked out from the promises alone."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from tests.model.app import ATTEMPTS, DEFINITIONS, UNIQUE

WAITING = ("due", "scheduled", "suspended")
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


@dataclass(frozen=True)
class Signal:
    key: str
    value: int
    """The serial of its sending. Serials are the model's clock."""


@dataclass(eq=False)
class Step:
    name: str
    kind: str
    began: int
    key: str | None = None
    is_timed: bool = False
    timed_out: float = math.inf
    children: list[Job] = field(default_factory=list, repr=False)
    is_saved: bool = False
    value: int | None = None

    @property
    def is_overdue(self):
        return self.timed_out < math.inf


@dataclass(eq=False)
class Job:
    id: int
    spec: Spec
    state: str
    """As in the database, but "due" and "scheduled" say nothing of gates."""
    attempts_used: int = 0
    claim: Claim | None = None
    cancelling: bool = False
    has_started: bool = False
    """Under its current claim."""
    has_ever_run: bool = False
    has_succeeded: bool = False
    result: int | None = None
    crashes: int = 0
    """In a row."""
    is_late: bool = False
    """Whether jobs with higher ids may have got in line before it."""
    has_ever_been_claimed: bool = False
    has_expired: bool = False
    was_retried: bool = False
    steps: dict[str, Step] = field(default_factory=dict)
    awaited: list[Step] = field(default_factory=list, repr=False)
    parent: Job | None = field(default=None, repr=False)
    prerequisites: list[Job] = field(default_factory=list, repr=False)

    @property
    def open_steps(self):
        return [step for step in self.steps.values() if not step.is_saved]

    @cached_property
    def gates(self):
        """By key, in the order in which it passes them."""
        return {
            gate.key({"key": self.spec.key}): gate for gate in DEFINITIONS[self.spec.task].gates
        }

    @property
    def rates(self):
        return [key for key, gate in self.gates.items() if gate.period]

    @property
    def is_suspect(self):
        return self.crashes > 1

    @property
    def is_ordered(self):
        return any(gate.is_ordered for gate in self.gates.values())

    @property
    def is_fair(self):
        return DEFINITIONS[self.spec.task].fair is not None

    def rank_at(self, key):
        return 0 if self.gates[key].is_ordered else self.spec.priority


@dataclass
class Model:
    jobs: dict[int, Job] = field(default_factory=dict)
    paused: set[str] = field(default_factory=set)
    paused_rates: set[str] = field(default_factory=set)
    key_owners: dict[tuple[str, str], Job] = field(default_factory=dict)
    """The last job to take each unique key."""
    begun: set[int] = field(default_factory=set)
    """The unique jobs that no longer count as waiting."""
    starts: Counter = field(default_factory=Counter)
    """By rate key, in the current period."""
    doubtful_starts: Counter = field(default_factory=Counter)
    """Those of deleted jobs, which may be counted or not."""
    open_batches: dict[str, list[Job]] = field(default_factory=dict)
    expected: list[Spec] = field(default_factory=list)
    """Callbacks, handlers and ticks that the database should enqueue."""
    signals: list[Signal] = field(default_factory=list)
    """Committed, and not received yet."""
    old_claims: list[Claim] = field(default_factory=list)

    def having(self, *states):
        return [job for job in self.jobs.values() if job.state in states]

    def twin_of(self, spec):
        owner = self.key_owners.get((spec.task, spec.key))
        if owner is None or owner.cancelling:
            return None
        return None if UNIQUE[spec.task] == "waiting" and owner.id in self.begun else owner.id

    def add(self, job_id, spec):
        assert job_id not in self.jobs
        job = self.jobs[job_id] = Job(job_id, spec, "scheduled" if spec.delayed else "due")
        if spec.task in UNIQUE:
            self.key_owners[spec.task, spec.key] = job
        return job

    def add_dependent(self, job_id, spec, prerequisites):
        job = self.add(job_id, spec)
        job.prerequisites, job.is_late = prerequisites, True
        if not all(other.has_succeeded for other in prerequisites):
            job.state = "suspended"

    def resume(self, job):
        self.move(job, "scheduled" if job.spec.delayed and not job.awaited else "due")

    def claim(self, claim):
        job = self.jobs[claim.job_id]
        assert job.state == "due", job
        job.state, job.claim, job.has_ever_been_claimed = "claimed", claim, True
        self.begun.add(job.id)

    def start(self, job):
        if not job.has_started:
            self.starts.update(job.rates)
        job.has_started = job.has_ever_run = True

    def move(self, job, state):
        if job.claim:
            self.old_claims.append(job.claim)
            if job.has_started:
                job.crashes = 0
            elif job.attempts_used == 0:
                self.begun.discard(job.id)
        if job.cancelling and state in (*WAITING, "failed", "discarded"):
            state = "cancelled"
        if state == "failed" and job.spec.task == "handled":
            self.expected.append(Spec("handler", job.spec.key))
        job.awaited = job.open_steps if state == "suspended" else []
        job.state, job.claim, job.cancelling, job.has_started = state, None, False, False
        if state in ENDINGS and self.key_owners.get((job.spec.task, job.spec.key)) is job:
            del self.key_owners[job.spec.task, job.spec.key]

    def succeed(self, job, result):
        self.start(job)
        self.move(job, "finished")
        job.has_succeeded, job.result = True, result

    def raise_in(self, job, *, then="due"):
        self.start(job)
        job.attempts_used += 1
        self.move(job, then if job.attempts_used < ATTEMPTS else "failed")

    def interrupt(self, job, then, *, has_started):
        """A snooze or a stop, which uses an attempt only if it turns out as a cancellation."""
        if has_started:
            self.start(job)
            job.attempts_used += job.cancelling
        self.move(job, then)

    def crash(self, held):
        """A second crash uses no attempt, if another of its jobs has been in one before."""
        crashes = {job.id: job.crashes for job in held if job.state != "deleted"}
        is_shared = sum(map(bool, crashes.values())) > 1
        for job in held:
            if job.state == "deleted":
                self.move(job, "deleted")
                continue
            if job.crashes == 1 and is_shared:
                self.interrupt(job, "due", has_started=True)
            else:
                self.raise_in(job)
            job.crashes = crashes[job.id] + 1

    def delete(self, job):
        """A running job keeps its claim until its worker has answered."""
        if job.state not in ENDINGS:
            self.doubtful_starts.update(job.rates)
        claim, job.claim = job.claim, None
        self.move(job, "deleted")
        job.claim = claim

    def close_batches(self, unswept):
        for name, members in list(self.open_batches.items()):
            if all(job.state in ENDINGS and job.id not in unswept for job in members):
                del self.open_batches[name]
                succeeded = all(job.has_succeeded for job in members)
                for event in ("success" if succeeded else "failure", "finish"):
                    self.expected.append(Spec("callback", f"{name} {event}"))
