"""Limits, rates, order, schedules and batches."""

import itertools
from collections import defaultdict

from tests.chaos.app.tasks import LIMITS, RATES, SCHEDULES


def limit_overruns(history, evidence):
    blocked_loops = [run for runs in history.jobs_of("blocking") for run in runs]
    for (task, key), runs in _by_key(history, LIMITS).items():
        changes = [(run.start, 1) for run in runs]
        changes += [(_counts_until(run, history.faults, blocked_loops), -1) for run in runs]
        running = 0
        for at, change in sorted(changes):
            running += change
            if change > 0 and running > LIMITS[task]:
                yield f"{running} jobs of {task} {key} at {at}"


def rate_overruns(history, evidence):
    for (task, key), runs in _by_key(history, RATES).items():
        starts = sorted(run.start for run in runs)
        for first, last in zip(starts, starts[RATES[task] :], strict=False):
            if last - first < 1:
                yield f"{RATES[task] + 1} starts of {task} {key} in {last - first:.3f} s at {first}"


def jobs_out_of_order(history, evidence):
    """Of the ordered jobs that one call made, one started while an earlier one had yet to run."""
    for _, _, jobs in history.noted["acknowledged"]:
        runs = [run for _, job_id, _ in jobs for run in history.runs.get(job_id, ())]
        runs = [run for run in runs if run.task == "ordered" and not run.is_belated]
        for earlier, later in itertools.pairwise(runs):
            if later.start < earlier.start:
                yield f"{later} overtook {earlier}"


def leaked_slots(history, evidence):
    return (f"job {job_id} still holds {key}" for job_id, key in evidence.slots)


def missed_or_doubled_ticks(history, evidence):
    ticks = [runs[0].key for runs in history.jobs_of("tick")]
    for schedule in SCHEDULES:
        times = sorted(at for name, at in ticks if name == schedule)
        if not times or times[0] > evidence.began + 2 or times[-1] < evidence.calm_at - 2:
            yield f"the ticks of {schedule} do not span the run"
        for earlier, later in itertools.pairwise(times):
            if abs(later - earlier - 1) > 0.001:
                yield f"{schedule} ticked at {earlier} and next at {later}"


def batch_callbacks_not_exactly_once(history, evidence):
    """Or enqueued before the batch's last member had ended."""
    callbacks = defaultdict(list)
    for runs in history.jobs_of("callback"):
        callbacks[runs[0].key[0]].append(runs[0])
    for _, _, batch, members, fails in history.noted["batch"]:
        events = sorted(run.key[1] for run in callbacks[batch])
        if events != sorted(["failure" if fails else "success", "finish"]):
            yield f"batch {batch} called {events}"
            continue
        first = min(run.start for run in callbacks[batch])
        if not all(any(run.end <= first for run in history.runs.get(id_, ())) for id_ in members):
            yield f"batch {batch} called back early"


COLUMNS = [
    limit_overruns,
    rate_overruns,
    jobs_out_of_order,
    leaked_slots,
    missed_or_doubled_ticks,
    batch_callbacks_not_exactly_once,
]


def _counts_until(run, faults, blocked_loops):
    """A process that has only lost the database must end the run itself, if its loop is free."""
    fault = run.voided_by
    if fault and fault.kind in ("cut_off", "half_open") and run.ending:
        stalls = [(each.start, each.end) for each in blocked_loops if each.pid == run.pid]
        stalls += [
            (each.began, each.ended)
            for each in faults
            if each.pid == run.pid and each.kind in ("freeze", "sleep")
        ]
        if not any(start < run.end and end > fault.began for start, end in stalls):
            return run.end
    return min(run.end, run.lost_at)


def _by_key(history, tasks):
    runs = defaultdict(list)
    for run in itertools.chain(*history.jobs_of(*tasks)):
        if not run.is_belated:
            runs[run.task, run.key].append(run)
    return runs
