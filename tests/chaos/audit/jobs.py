"""Each job ends as it should, and runs no more often than it must."""

import itertools
import math
from collections import Counter

from tests.chaos.evidence import UNENDED

_FINAL_ENDINGS = ("returned", "DoomedError")
_ERRORS = ("ValueError", "AwkwardError", "Snooze", "CancelledError")
_FINAL_STATES = {
    **dict.fromkeys(["endless", "guardian", "forsaken"], ("cancelled",)),
    **dict.fromkeys(["failing", "poison"], ("failed",)),
    **dict.fromkeys(["expiring", "child"], ("finished", "discarded")),
    "doomed": ("discarded",),
}


def lost_jobs(history, evidence):
    """Acknowledged, but gone, or recorded as done without a whole run with its own arguments."""
    for _, _, jobs in history.noted["acknowledged"]:
        for token, job_id, is_duplicate in jobs:
            task, state = evidence.states.get(job_id, (None, "missing"))
            must_have_run = state in ("finished", "missing") or task == "doomed"
            has_run = any(
                run.ending in _FINAL_ENDINGS and (is_duplicate or run.token == token)
                for run in history.runs.get(job_id, ())
            )
            if state == "missing" or (must_have_run and not has_run):
                yield _described(job_id, task, state, history)


def stranded_jobs(history, evidence):
    """Any job at all that has not ended, or not in the way that its task does."""
    for job_id, (task, state) in evidence.states.items():
        is_new_tick = task == "tick" and state in UNENDED
        if state not in _FINAL_STATES.get(task, ("finished",)) and not is_new_tick:
            yield _described(job_id, task, state, history)


def unexplained_repeats(history, evidence):
    """A run after one that neither raised nor lost its process, or two jobs from one call."""
    for runs in history.runs.values():
        for earlier, later in itertools.pairwise(run for run in runs if not run.is_belated):
            if later.start < min(earlier.lost_at, _given_up_at(earlier)):
                yield f"{earlier} and then {later}"
    jobs_by_token = Counter(runs[0].token for runs in history.runs.values())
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
    """As a caller or a parent got them."""
    answers = [answer for _, _, *answer in history.noted["result"]]
    for run in itertools.chain(*history.jobs_of("parent")):
        answers += [(run.job_id, *answer) for _, *answer in run.did("got")]
    for job_id, expected, result in answers:
        if result != expected:
            yield f"job {job_id}: {result!r}, not {expected!r}"


COLUMNS = [lost_jobs, stranded_jobs, unexplained_repeats, phantom_jobs, wrong_results]


def _given_up_at(run):
    """From when on its job may run again, after an error, a suspension or a stop."""
    if run.ending in _ERRORS:
        return run.end
    is_killed = run.task in ("stuck", "in_child") and run.is_written and run.ending != "returned"
    return run.start if is_killed else math.inf


def _described(job_id, task, state, history):
    return f"job {job_id} of {task} is {state}: {history.runs.get(job_id, 'never ran')}"
