"""What must be true of steps, signals, children, dependencies and expiry.

A dispatcher acts on those in its own time. So the model follows each move that it finds, if there
is a reason for it, and only demands a move once the dispatcher rests.
"""

from tests.model.model import ENDINGS, WAITING


def follow(model, now):
    rows = {(row["job_id"], row["name"]): row for row in now.steps}
    for job in model.jobs.values():
        if job.state != "deleted":
            assert {name for job_id, name in rows if job_id == job.id} == job.steps.keys(), job
    begun = [(step, job) for job in model.jobs.values() for step in job.steps.values()]
    for step, job in sorted(begun, key=lambda pair: pair[0].began):
        if job.state != "deleted":
            _follow_step(model, job, step, rows[job.id, step.name])
    assert sorted(now.signals) == sorted(signal.value for signal in model.signals)
    for job in model.jobs.values():
        _follow_job(model, job, now)


def check_at_rest(model):
    for job in model.having(*WAITING, "claimed"):
        assert job.cancelling or job.was_retried or not _is_abandoned(job), job
        assert not job.has_expired or job.has_ever_been_claimed, job
        assert not (job.state == "suspended" and _can_resume(model, job)), f"{job} is stranded"


def signals_for(model, step):
    """Those that came in time, oldest first."""
    in_time = (signal for signal in model.signals if signal.value < step.timed_out)
    return sorted((each for each in in_time if each.key == step.key), key=lambda each: each.value)


def is_over(model, step):
    """Whether the step has its answer, or can be given one."""
    if step.kind == "children":
        return step.is_saved or all(child.state in ENDINGS for child in step.children)
    return step.is_saved or step.is_overdue or bool(signals_for(model, step))


def older_waits(model, step):
    """Of suspended jobs, for the signal that this step would get."""
    return [
        other
        for job in model.having("suspended")
        for other in job.awaited
        if other.began < step.began
        and not other.is_saved
        and signals_for(model, other)[:1] == signals_for(model, step)[:1] != []
    ]


def _follow_step(model, job, step, row):
    is_saved = row["saved_at"] is not None
    if is_saved and not step.is_saved:
        assert is_over(model, step), f"{step} of {job} was saved too early"
        if step.kind == "wait":
            _follow_wait(model, step, row)
    elif not is_saved and step.is_saved:
        assert job.was_retried and step.kind == "children", f"{step} of {job} is saved no more"
    step.is_saved = is_saved
    assert row["value"] == step.value, f"{step} of {job} was saved twice"


def _follow_wait(model, step, row):
    signals, others = signals_for(model, step), older_waits(model, step)
    if row["signal"] is None:
        assert step.is_overdue, step
        assert others or not signals, f"{step} timed out, though {signals} came in time"
    else:
        assert signals, f"{step} got a signal that was taken, or came too late"
        assert not others, f"{step} overtook {others}"
        step.value = signals[0].value
        model.signals.remove(signals[0])


def _follow_job(model, job, now):
    state = now.states.get(job.id)
    if job.state == "claimed" and job.id in now.cancelling and not job.cancelling:
        assert _is_abandoned(job), f"{job} is cancelled for no reason"
        job.cancelling = True
    elif job.state in WAITING and state == "cancelled":
        assert _is_abandoned(job), f"{job} was cancelled for no reason"
        model.move(job, "cancelled")
    elif job.state in WAITING and state == "discarded" and job.has_expired:
        model.move(job, "discarded")
    elif job.state == "suspended" != state:
        assert _can_resume(model, job), f"{job} was resumed too early"
        model.resume(job)


def _can_resume(model, job):
    if job.awaited:
        return any(is_over(model, step) for step in job.awaited)
    return all(other.has_succeeded for other in job.prerequisites)


def _is_abandoned(job):
    return any(
        other.state in ("cancelled", "discarded", "deleted") and not other.has_succeeded
        for other in [*job.prerequisites, *filter(None, [job.parent])]
    )
