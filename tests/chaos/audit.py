"""The columns. Each function yields a description of every breach of its kind."""

import itertools
from collections import Counter, defaultdict

from tests.chaos.app import LIMITS, RATES, SCHEDULES

_FINAL_ENDINGS = ("returned", "DoomedError")
_FINAL_STATES = {"endless": "cancelled", "doomed": "discarded"}


def lost_jobs(history, evidence):
    """Acknowledged, but not run to its end with its own arguments and recorded as such."""
    for _, _, jobs in history.noted["acknowledged"]:
        for token, job_id, is_duplicate in jobs:
            task, state = evidence.states.get(job_id, (None, "missing"))
            has_run = task == "endless" or any(
                run.ending in _FINAL_ENDINGS and (is_duplicate or run.token == token)
                for run in history.runs.get(job_id, ())
            )
            if not has_run or state != _FINAL_STATES.get(task, "finished"):
                yield f"job {job_id} of {task} is {state}: {history.runs.get(job_id, 'never ran')}"


def unexplained_repeats(history, evidence):
    """A run after one that neither raised nor lost its process, or two jobs from one call."""
    for runs in history.runs.values():
        # A process can be frozen between a claim and the start, and make that start on waking.
        claimed_in_time = [run for run in runs if run.start < _lost_at(run)]
        for earlier, later in itertools.pairwise(claimed_in_time):
            was_put_back = earlier.ending == "CancelledError" and earlier.is_written
            raised = earlier.ending in ("ValueError", "AwkwardError") or was_put_back
            if later.start < min(_lost_at(earlier), earlier.end if raised else float("inf")):
                yield f"{earlier} and then {later}"
    jobs_by_token = Counter(runs[0].token for runs in history.runs.values() if runs)
    for token, count in jobs_by_token.items():
        if token is not None and count > 1:
            yield f"the call with token {token} made {count} jobs"


def phantom_jobs(history, evidence):
    """Ran, though it was rolled back, refused, or answered with a twin."""
    unmade = {token for _, _, tokens in history.noted["refused"] for token in tokens}
    for _, _, jobs in history.noted["acknowledged"]:
        unmade.update(token for token, _, is_duplicate in jobs if is_duplicate)
    return (str(run) for run in history.all_runs() if run.token in unmade)


def wrong_results(history, evidence):
    for _, _, job_id, expected, result in history.noted["result"]:
        if result != expected:
            yield f"job {job_id} gave {result!r}, not {expected}"


def limit_overruns(history, evidence):
    """A run counts until its process is lost, since nothing can stop it there and then."""
    for (task, key), runs in _by_key(history, LIMITS).items():
        changes = [(run.start, 1) for run in runs]
        changes += [(min(run.end, _lost_at(run)), -1) for run in runs]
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
        runs = [run for run in runs if run.task == "ordered" and run.start < _lost_at(run)]
        for earlier, later in itertools.pairwise(runs):
            if later.start < earlier.start:
                yield f"{later} overtook {earlier}"


def leaked_slots(history, evidence):
    return (f"job {job_id} still holds {key}" for job_id, key in evidence.slots)


def missed_or_doubled_ticks(history, evidence):
    ticks = [runs[0].key for runs in history.runs.values() if runs and runs[0].task == "tick"]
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
    for runs in history.runs.values():
        if runs and runs[0].task == "callback":
            callbacks[runs[0].key[0]].append(runs[0])
    for _, _, batch, members, fails in history.noted["batch"]:
        events = sorted(run.key[1] for run in callbacks[batch])
        if events != sorted(["failure" if fails else "success", "finish"]):
            yield f"batch {batch} called {events}"
            continue
        first = min(run.start for run in callbacks[batch])
        if not all(any(run.end <= first for run in history.runs.get(id_, ())) for id_ in members):
            yield f"batch {batch} called back early"


def deadlocks(history, evidence):
    """From the server's log, since a crash resets its counter."""
    return (line for line in evidence.server_log.splitlines() if "deadlock detected" in line)


def internal_errors(history, evidence):
    yield from (f"{source}: {error}" for _, _, source, error in history.noted["internal error"])
    yield from evidence.mishaps


COLUMNS = [
    lost_jobs,
    unexplained_repeats,
    phantom_jobs,
    wrong_results,
    limit_overruns,
    rate_overruns,
    jobs_out_of_order,
    leaked_slots,
    missed_or_doubled_ticks,
    batch_callbacks_not_exactly_once,
    deadlocks,
    internal_errors,
]


def _lost_at(run):
    return run.voided_by.began if run.voided_by else float("inf")


def _by_key(history, tasks):
    runs = defaultdict(list)
    for run in history.all_runs():
        if run.task in tasks and run.start < _lost_at(run):
            runs[run.task, run.key].append(run)
    return runs
