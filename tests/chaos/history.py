"""What the ledger says happened, joined with the faults that were inflicted."""

import math
from collections import defaultdict
from dataclasses import dataclass

from tests.chaos.faults import ENDS_SESSIONS, LOSES_A_PROCESS, SILENCES_A_PROCESS, Fault
from tests.support import ledger

_NOTICE = 20
"""Seconds after waking within which a process starts the last job of its old life."""
_WAKING = 0.5
"""A start this soon after a fault's end was held up by it, whatever faults come later."""


@dataclass(slots=True)
class Run:
    job_id: int
    task: str
    token: int | None
    key: object
    attempt: int
    pid: int
    """Of the worker, also if the job ran in a child process."""
    start: float
    end: float = math.inf
    ending: str | None = None
    """"returned", or the name of what it raised."""
    deeds: tuple = ()
    is_written: bool = False
    voided_by: Fault | None = None
    """The fault that cost its process its claims before this run's outcome was written."""

    @property
    def lost_at(self):
        return self.voided_by.began if self.voided_by else math.inf

    @property
    def is_belated(self):
        """A process can be frozen between a claim and the start, and make that start on waking."""
        return self.start >= self.lost_at

    def did(self, kind):
        """Each as (time, *fields)."""
        return [(at, *fields) for at, each, *fields in self.deeds if each == kind]


class History:
    def __init__(self, directory, evidence):
        self.runs = defaultdict(list)
        """By job, in order of time."""
        self.noted = defaultdict(list)
        """The other entries by kind, each as (pid, time, *fields)."""
        self._read(directory, evidence.chunked_jobs)
        self.faults = evidence.faults + [
            Fault("poisoned", pid, at, at, job_id) for pid, at, job_id in self.noted["poisoned"]
        ]
        self.faults.sort(key=lambda fault: fault.began)
        self._find_voided_runs()
        self._by_task = defaultdict(list)
        for runs in self.runs.values():
            self._by_task[runs[0].task].append(runs)

    def all_runs(self):
        return (run for runs in self.runs.values() for run in runs)

    def jobs_of(self, *tasks):
        """Each as the list of its runs."""
        return [runs for task in tasks for runs in self._by_task[task]]

    def _read(self, directory, ids):
        latest, task_names, written = {}, {}, []
        for pid, at, kind, fields in ledger.entries(directory):
            if kind == "start":
                name, task, *about = fields
                run = Run(ids.get(name, name), task_names.setdefault(task, task), *about, at)
                self.runs[run.job_id].append(run)
                latest[pid, name] = run
            elif kind == "end":
                run = latest[pid, fields[0]]
                run.end, run.ending = at, fields[1]
            elif kind == "did":
                latest[pid, fields[0]].deeds += ((at, *fields[1:]),)
            elif kind == "written":
                written.append((pid, at, fields[0]))
            else:
                self.noted[kind].append((pid, at, *fields))
        for runs in self.runs.values():
            runs.sort(key=lambda run: run.start)
        # A report can come after the job's next start, so the last reports get their pick first.
        for pid, at, job_id in reversed(written):
            runs = self.runs.get(job_id, ())
            own = [run for run in runs if run.pid == pid and run.start <= at and not run.is_written]
            # One in a child process is killed without an end.
            for run in ([run for run in own if run.end <= at] or own)[-1:]:
                run.is_written = True

    def _find_voided_runs(self):
        losses = defaultdict(list)
        for fault in self.faults:
            if self._may_cost_claims(fault):
                losses[fault.pid].append(fault)
        for run in self.all_runs():
            if not run.is_written:
                later = [each for each in losses[run.pid] if run.start < each.ended + _NOTICE]
                run.voided_by = _likeliest(run, later)

    def _may_cost_claims(self, fault):
        """A silent process is kept alive by its sessions, so only lacking those excuses pruning."""
        return fault.kind in LOSES_A_PROCESS or (
            fault.kind in SILENCES_A_PROCESS
            and (
                fault.is_pooled
                or any(
                    other.kind in ENDS_SESSIONS
                    and other.began < fault.ended
                    and other.ended > fault.began - _NOTICE / 4
                    for other in self.faults
                )
            )
        )


def _likeliest(run, faults):
    """The first fault that was not over when the run started, else the one just before."""
    pending = (each for each in faults if run.start < each.ended + _WAKING)
    return next(pending, faults[-1] if faults else None)
