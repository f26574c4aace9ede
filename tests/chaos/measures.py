"""Recovery times, and whether the long-lived processes stay flat."""

import bisect
import itertools
from collections import defaultdict
from dataclasses import dataclass

from tests.chaos.app.tasks import LIMITS, RATES
from tests.chaos.faults import DOWNTIME, KILLS_A_PROCESS, LOSES_A_PROCESS

_GAUGES = {"memory (MB)": (2**-20, 25), "tasks": (1, 10), "file descriptors": (1, 12)}
"""Each with its scale, and the growth that is put down to noise. Memory stays at the peak of
the longest outage so far."""
_FEWEST_READINGS = 8


@dataclass
class Trend:
    process: str
    gauge: str
    early: float
    late: float
    is_flat: bool


def kill_recoveries(history):
    """Yields each kill that cost a job its run, with the seconds of the database's uptime until
    the last of those had been settled by another process.
    """
    settlements = defaultdict(list)
    for _, at, job_id in history.noted["settled unseen"]:
        settlements[job_id].append(at)
    settled_at = defaultdict(float)
    for fault, earlier, later in _reruns(history):
        # The answer to a settlement can be lost, and then only the next run shows it.
        times = [at for at in settlements[earlier.job_id] if at > fault.began]
        settled_at[fault.began] = max(settled_at[fault.began], min([later.start, *times]))
    for fault in history.faults:
        if fault.kind in KILLS_A_PROCESS and fault.began in settled_at:
            yield fault, _uptime(history, fault.began, settled_at[fault.began])


def recovery_times(history):
    """Seconds of the database's uptime, by kind of fault. Overlapping faults lengthen them.

    For a lost process, from the fault's start until the last of its unlimited jobs runs again.
    Otherwise from the fault's end until the next job is started or, on a producer, acknowledged.
    """
    activity = defaultdict(list)
    for run in history.all_runs():
        activity[run.pid].append(run.start)
        activity[None].append(run.start)
    for pid, at, _ in history.noted["acknowledged"]:
        activity[pid].append(at)
    for times in activity.values():
        times.sort()

    rerun_at = defaultdict(float)
    for fault, _, later in _reruns(history):
        if later.task not in LIMITS | RATES:  # or it has to get in line again
            rerun_at[fault.began] = max(rerun_at[fault.began], later.start)

    seconds = defaultdict(list)
    for fault in history.faults:
        times = activity[fault.pid]
        if fault.kind in ("block", "poison"):
            continue  # it only enqueues a job
        if fault.kind in LOSES_A_PROCESS:
            if fault.began in rerun_at:
                seconds[fault.kind].append(_uptime(history, fault.began, rerun_at[fault.began]))
        elif (index := bisect.bisect(times, fault.ended)) < len(times):
            seconds[fault.kind].append(_uptime(history, fault.ended, times[index]))
    return seconds


def _reruns(history):
    """Yields each fault that voided a run, with that run and the next."""
    for runs in history.runs.values():
        for earlier, later in itertools.pairwise(runs):
            # A suspension uses no attempt, and its process can die just after the commit.
            has_resumed = earlier.ending == "CancelledError" and later.attempt == earlier.attempt
            if earlier.voided_by and not (earlier.is_belated or has_resumed):
                yield earlier.voided_by, earlier, later


def _uptime(history, start, end):
    outages = [fault for fault in history.faults if fault.kind in DOWNTIME]  # which never overlap
    down = sum(max(0, min(end, each.ended) - max(start, each.began)) for each in outages)
    return end - start - down


def trends(history, names_by_pid):
    """Compares the lowest readings of the second and last quarters: a leak lifts the floor."""
    for pid, name in names_by_pid.items():
        readings = [values for each, _, *values in history.noted["gauges"] if each == pid]
        quarter = len(readings) // 4
        if len(readings) < _FEWEST_READINGS:
            yield Trend(name, "readings", len(readings), len(readings), is_flat=False)
            continue
        for index, (gauge, (scale, noise)) in enumerate(_GAUGES.items()):
            values = [reading[index] * scale for reading in readings]
            early, late = min(values[quarter : 2 * quarter]), min(values[-quarter:])
            yield Trend(name, gauge, early, late, is_flat=late <= early * 1.1 + noise)
