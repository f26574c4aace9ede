"""What must be true of slots, semaphores and cooldowns."""

from collections import Counter

from tests.model.model import ENDINGS


def check_totals(model, now, being_settled=()):
    """Needs nothing of the model but the gates' terms, and which rates are paused. A job that is
    being settled may be handing its slot to a waiter.
    """
    _semaphores_add_up(model, now)
    for key, gate in _terms(model).items():
        assert now.held[key] + now.cooling[key] <= gate.size, f"{key} is over its size"
    changing_hands = {slot["key"] for slot in now.slots if slot["job_id"] in being_settled}
    for key in _keys_with_room(model, now) - changing_hands:
        assert _will_be_visited(key, now), f"nothing will fill the free slot of {key}"
    for slot in now.slots:
        assert slot["job_id"] in now.unswept or now.states[slot["job_id"]] not in ENDINGS, slot


def check(model, before, now):
    check_totals(model, now)
    _jobs_hold_just_the_slots_that_they_have_passed(model, now)
    for key in _terms(model):
        uncounted = now.cooling[key] - model.starts[key]
        assert 0 <= uncounted <= model.doubtful_starts[key], f"{key} has miscounted its starts"
    for slot in now.slots:
        is_new = slot not in before.slots
        assert not (is_new and slot["key"] in model.paused_rates), f"{slot} was given in a pause"
    _waiters_are_admitted_in_order(model, before, now)


def check_at_rest(model, now):
    """Holds once the dispatcher has nothing to do."""
    assert not now.requests
    assert not now.cooled
    assert not _keys_with_room(model, now)
    for job in model.having("due"):
        assert now.states[job.id] != "scheduled", job
    for job_id in now.unswept:
        assert model.jobs[job_id].claim, f"{model.jobs[job_id]} is still not swept"
    for waiter in now.waiters:
        assert not waiter["may_drop"], f"{waiter} was not dropped"
        for slot in now.slots:
            if slot["key"] == waiter["key"] and not model.jobs[slot["job_id"]].claim:
                assert slot["rank"] <= waiter["rank"], f"{slot} keeps out {waiter}"


def _terms(model):
    return {key: gate for job in model.jobs.values() for key, gate in job.gates.items()}


def _keys_with_room(model, now):
    terms = _terms(model)
    return {
        key
        for key in now.waits_at.values()
        if key not in model.paused_rates and now.held[key] + now.cooling[key] < terms[key].size
    }


def _will_be_visited(key, now):
    pause_is_over = any(row["key"] == key and row["is_paused"] is False for row in now.semaphores)
    return key in now.requests or key in now.cooled or pause_is_over


def _jobs_hold_just_the_slots_that_they_have_passed(model, now):
    scheduled = {row["job_id"]: row["gates_passed"] for row in now.scheduled}
    for job in model.jobs.values():
        keys, state = list(job.gates), now.states.get(job.id)
        if job.id in now.unswept:
            continue
        if state == "blocked":
            keys = keys[: keys.index(now.waits_at[job.id])]
        elif state == "scheduled":
            keys = keys[: scheduled[job.id]]
            assert job.is_suspect or len(keys) == job.is_ordered, job
        elif state == "suspended":
            keys = keys[: job.is_ordered and bool(job.awaited)]
        elif state not in ("ready", "claimed"):
            keys = []
        elif job.has_started:
            keys = [key for key in keys if key not in job.rates]
        assert now.keys_held_by(job.id) == set(keys), f"{job} is {state}"
    for row in now.slots + now.waiters:
        assert row["rank"] == model.jobs[row["job_id"]].rank_at(row["key"]), row


def _semaphores_add_up(model, now):
    rows = now.semaphores
    taken = Counter({row["key"]: row["taken"] for row in rows})
    assert taken == now.held + now.cooling + now.cooled
    assert {row["key"] for row in rows if row["is_paused"]} == model.paused_rates
    for row in rows:
        assert row["taken"] or row["paused_until"], f"{row} is left over"


def _waiters_are_admitted_in_order(model, before, now):
    for job_id, key in before.waits_at.items():
        if key in now.keys_held_by(job_id):
            for other_id in now.waits_at:
                if before.waits_at.get(other_id) == now.waits_at[other_id] == key:
                    job, other = model.jobs[job_id], model.jobs[other_id]
                    assert _place(job, key) <= _place(other, key), f"{job} overtook {other}"


def _place(job, key):
    return job.rank_at(key), 0 if job.is_fair else job.id
