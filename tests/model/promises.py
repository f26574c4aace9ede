"""Compares the jobs in the database with the model, after each step."""

from collections import Counter

from tests.model import gates, workflows
from tests.model.model import Spec


def check(model, before, now):
    assert sorted(job["id"] for job in now.jobs) == sorted(now.ids), "a job is not in one state"
    assert len(now.placed) == len(set(now.placed)), "a job has two rows"
    assert set(now.placed) <= {*now.ids, *now.unswept}, "a row is left over"
    _only_conflicts_are_dropped(model, now)
    workflows.follow(model, now)
    callbacks_and_ticks_come_once(model, now)
    _each_job_is_as_modelled(model, now)
    gates.check(model, before, now)


def _only_conflicts_are_dropped(model, now):
    for job in model.having("due"):
        if job.spec.task == "dropping" and now.states.get(job.id) == "discarded":
            assert not job.has_ever_run, f"{job} was dropped on a later attempt"
            assert all(now.held[key] for key in job.gates), f"{job} was dropped beside a free slot"
            model.move(job, "discarded")


def callbacks_and_ticks_come_once(model, now):
    model.close_batches(now.unswept)
    new = {
        row["id"]: Spec(row["task"], row["key"]) for row in now.jobs if row["id"] not in model.jobs
    }
    assert Counter(new.values()) == Counter(model.expected)
    model.expected.clear()
    for job_id, spec in sorted(new.items()):
        model.add(job_id, spec)


def _each_job_is_as_modelled(model, now):
    assert set(now.ids) == {job.id for job in model.jobs.values() if job.state != "deleted"}
    for row in now.jobs:
        job = model.jobs[row["id"]]
        assert row["state"] in _states_allowed(job), job
        assert (row["task"], row["key"]) == (job.spec.task, job.spec.key)
        assert row["attempts"] == job.attempts_used + (job.state in ("claimed", "finished")), job
        assert row["process_id"] == (job.claim and job.claim.process_id), job
        assert row["result"] == job.result, job


def _states_allowed(job):
    if job.state == "due":  # a suspect may have been put off for a moment
        return ["ready"] + ["blocked"] * bool(job.gates) + ["scheduled"] * job.is_suspect
    if job.state == "scheduled" and job.is_ordered:  # it gets in line at once
        return ["scheduled", "blocked"]
    return [job.state]
