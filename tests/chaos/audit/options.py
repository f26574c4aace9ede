"""Chunks, child processes, failure handlers, expiry, context and secrets."""

import itertools
from collections import Counter

from tests.chaos.app.options import CHUNK_SIZE, EXPIRES
from tests.chaos.faults import KILLS_A_PROCESS

_CLAIMING = 0.1
"""Seconds that may pass between a claim's look at the clock for expiry, and its own time."""


def oversized_chunks(history, evidence):
    return (f"{size} jobs at {at}" for _, at, size in history.noted["chunk"] if size > CHUNK_SIZE)


def surviving_children(history, evidence):
    """A child process went on with a job that had timed out, or whose worker had been killed."""
    for runs in history.jobs_of("stuck"):
        for earlier, later in itertools.pairwise(runs):
            fault = earlier.voided_by
            was_ended = earlier.is_written or (fault and fault.kind in KILLS_A_PROCESS)
            if was_ended and any(at > later.start for (at,) in earlier.did("spun")):
                yield f"job {earlier.job_id} went on after {later.start}"


def failure_handlers_not_exactly_once(history, evidence):
    """Or for a job that has not failed."""
    handled = Counter(runs[0].key for runs in history.jobs_of("handler"))
    failed = {
        job_id
        for job_id, (task, state) in evidence.states.items()
        if state == "failed" and task in ("failing", "poison")
    }
    for job_id in failed | handled.keys():
        if handled[job_id] != (job_id in failed):
            yield f"job {job_id}, {evidence.states.get(job_id)}, had {handled[job_id]} handlers"


def wrong_expiries(history, evidence):
    """Started too late, or was discarded too early or after its start."""
    for job_id, waited in evidence.waits.items():
        runs = history.runs.get(job_id, ())
        if evidence.states[job_id][1] == "discarded":
            if runs or waited < EXPIRES:
                yield f"job {job_id} was discarded after {waited:.3f} s and {len(runs)} runs"
        elif len(runs) == 1 and waited > EXPIRES + _CLAIMING:
            yield f"job {job_id} started after {waited:.3f} s"


def wrong_context_or_secrets(history, evidence):
    """Also a secret that the database holds in the clear."""
    for run in history.all_runs():
        for _, expected, found in run.did("carried") if run.deeds else ():
            if found != expected:
                yield f"job {run.job_id} had {found!r}, not {expected!r}"
    yield from (f"job {job_id} has a secret in the clear" for job_id in evidence.bare_secrets)


COLUMNS = [
    oversized_chunks,
    surviving_children,
    failure_handlers_not_exactly_once,
    wrong_expiries,
    wrong_context_or_secrets,
]
