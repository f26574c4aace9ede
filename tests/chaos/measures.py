"""Recovery times, and whether the long-lived processes stay flat."""

import bisect
import itertools
from collections import defaultdict
from dataclasses import dataclass

from tests.chaos.faults import ENDS_A_PROCESS

_GAUGES = {"memory (MB)": (2**-20, 10), "tasks": (1, 10), "file descriptors": (1, 12)}
"""Each with its scale, and the growth that is put down to noise."""
_FEWEST_READINGS = 8


@dataclass
class Trend:
    process: str
    gauge: str
    early: float
    late: float
    is_flat: bool


def recovery_times(history):
    """Seconds by kind of fault. Overlapping faults lengthen them.

    For a lost process, from the fault's start until the last of its jobs runs again. Otherwise
    from the fault's end until the next job is started or, on a producer, acknowledged.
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
    for runs in history.runs.values():
        for earlier, later in itertools.pairwise(runs):
            if (fault := earlier.voided_by) and earlier.start < fault.began:
                rerun_at[fault.began] = max(rerun_at[fault.began], later.start)

    seconds = defaultdict(list)
    for fault in history.faults:
        if fault.kind == "block":
            continue  # nothing is lost, so nothing recovers
        if fault.kind in ENDS_A_PROCESS:
            if fault.began in rerun_at:
                seconds[fault.kind].append(rerun_at[fault.began] - fault.began)
        elif (index := bisect.bisect(activity[fault.pid], fault.ended)) < len(activity[fault.pid]):
            seconds[fault.kind].append(activity[fault.pid][index] - fault.ended)
    return seconds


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
