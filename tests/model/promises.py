"""Compares the database with the model, after each step."""

import json
from collections import Counter

from tests.model.app import LIMITS, RATES
from tests.model.model import Spec

_JOBS = "SELECT *, arguments ->> 'key' AS key FROM aioqueue.job_states ORDER BY id"
_ROW_COUNTS = """
    SELECT (SELECT count(*) FROM aioqueue.jobs),
           (SELECT count(*) FROM aioqueue.scheduled_executions)
           + (SELECT count(*) FROM aioqueue.blocked_executions)
           + (SELECT count(*) FROM aioqueue.ready_executions)
           + (SELECT count(*) FROM aioqueue.claimed_executions)
           + (SELECT count(*) FROM aioqueue.failed_executions)
           + (SELECT count(*) FROM aioqueue.finished_executions)
"""


async def check(db, model, earlier_states):
    """Returns each job's state in the database."""
    rows = await db.fetch(_JOBS)
    states = {row["id"]: row["state"] for row in rows}
    assert len(rows) == len(states), "a job is in two states"
    assert tuple(await db.fetchrow(_ROW_COUNTS)) == (len(rows), len(rows)), "a row is left over"

    _only_conflicts_are_dropped(model, states)
    _callbacks_and_ticks_come_once(model, rows)
    _each_job_is_as_modelled(model, rows)
    _limits_and_rates_hold(model, states)
    _waiters_are_admitted_in_order(model, earlier_states, states)
    return states


def no_slot_is_idle(model, states):
    """Holds once the dispatcher has nothing to do."""
    for job in model.having("due"):
        task = job.spec.task
        if states[job.id] == "blocked" and task != "both":
            holders = _holders(model, states, job.gate)
            if task in LIMITS:
                assert len(holders) == LIMITS[task], f"{job} waits beside a free slot"
            else:
                used = model.starts[job.gate] + sum(not each.has_started for each in holders)
                assert used == RATES[task], f"{job} waits though its rate allows it"


def _holders(model, states, gate):
    live = model.having("due", "claimed")
    return [job for job in live if job.gate == gate and states[job.id] in ("ready", "claimed")]


def _only_conflicts_are_dropped(model, states):
    for job in model.having("due"):
        if job.spec.task == "dropping" and states.get(job.id) == "discarded":
            assert not job.has_ever_run, f"{job} was dropped on a later attempt"
            assert _holders(model, states, job.gate), f"{job} was dropped beside a free slot"
            model.move(job, "discarded")


def _callbacks_and_ticks_come_once(model, rows):
    model.close_batches()
    new = {row["id"]: Spec(row["task"], row["key"]) for row in rows if row["id"] not in model.jobs}
    assert Counter(new.values()) == Counter(model.expected)
    model.expected.clear()
    for job_id, spec in new.items():
        model.add(job_id, spec)


def _each_job_is_as_modelled(model, rows):
    kept = {job.id for job in model.jobs.values() if job.state != "deleted"}
    assert {row["id"] for row in rows} == kept
    for row in rows:
        job = model.jobs[row["id"]]
        assert ("due" if row["state"] in ("ready", "blocked") else row["state"]) == job.state, job
        assert (row["task"], row["key"]) == job.gate
        assert row["attempts"] == job.attempts_used + (job.state in ("claimed", "finished")), job
        assert row["process_id"] == (job.claim and job.claim.process_id), job
        assert json.loads(row["result"] or "null") == job.result, job


def _limits_and_rates_hold(model, states):
    for gate in {job.gate for job in model.jobs.values()}:
        task, holders = gate[0], _holders(model, states, gate)
        if task in LIMITS:
            assert len(holders) <= LIMITS[task], f"{gate} is over its limit"
        if task in RATES:
            about_to_start = sum(not job.has_started for job in holders)
            assert model.starts[gate] + about_to_start <= RATES[task], f"{gate} is over its rate"


def _waiters_are_admitted_in_order(model, earlier_states, states):
    waiters = [job for job in model.having("due") if earlier_states.get(job.id) == "blocked"]
    admitted = [job for job in waiters if states[job.id] == "ready" and job.spec.task != "both"]
    for job in admitted:
        for other in waiters:
            if other.gate == job.gate and states[other.id] == "blocked":
                assert (job.spec.priority, job.id) < (other.spec.priority, other.id)
