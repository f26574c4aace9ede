"""What the ledger says happened, joined with the faults that were inflicted."""

from collections import defaultdict
from dataclasses import dataclass

from tests.chaos.faults import ENDS_A_PROCESS, ENDS_SESSIONS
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
    pid: int
    start: float
    end: float = float("inf")
    ending: str | None = None
    """"returned", or the name of what it raised."""
    is_written: bool = False
    voided_by: object = None
    """The fault that cost its process its claims before this run's outcome was written."""


class History:
    def __init__(self, directory, faults):
        self.faults = faults
        self.runs = defaultdict(list)
        """By job, in order of time."""
        self.noted = defaultdict(list)
        """The other entries by kind, each as (pid, time, *fields)."""
        self._read(directory)
        losses = defaultdict(list)
        for fault in faults:
            if self._may_cost_claims(fault):
                losses[fault.pid].append(fault)
        for runs in self.runs.values():
            runs.sort(key=lambda run: run.start)
            for run in runs:
                if not run.is_written:
                    later = (each for each in losses[run.pid] if run.start < each.ended + _NOTICE)
                    run.voided_by = _likeliest(run, list(later))

    def all_runs(self):
        return (run for runs in self.runs.values() for run in runs)

    def _read(self, directory):
        latest, task_names = {}, {}
        for pid, at, kind, fields in ledger.entries(directory):
            if kind == "start":
                job_id, task, token, key = fields
                run = Run(job_id, task_names.setdefault(task, task), token, key, pid, at)
                self.runs[job_id].append(run)
                latest[pid, job_id] = run
            elif kind == "end":
                run = latest[pid, fields[0]]
                run.end, run.ending = at, fields[1]
            elif kind == "written":
                ended = (run for run in self.runs[fields[0]][::-1] if run.pid == pid and run.ending)
                if run := next(ended, None):
                    run.is_written = True
            else:
                self.noted[kind].append((pid, at, *fields))

    def _may_cost_claims(self, fault):
        """A frozen process is kept alive by its sessions, so only losing those excuses pruning."""
        return fault.kind in ENDS_A_PROCESS or (
            fault.kind == "freeze"
            and any(
                other.kind in ENDS_SESSIONS
                and other.began < fault.ended
                and other.ended > fault.began - _NOTICE / 4
                for other in self.faults
            )
        )


def _likeliest(run, faults):
    """The first fault that was not over when the run started, else the one just before."""
    pending = (each for each in faults if run.start < each.ended + _WAKING)
    return next(pending, faults[-1] if faults else None)
