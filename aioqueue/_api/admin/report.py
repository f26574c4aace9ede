"""All that there is to tell of one job: for its page, and for `aioqueue show`."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from aioqueue._api.admin.admin import Admin
from aioqueue._api.admin.fleet import Fleet
from aioqueue._core.family import Family, Relative
from aioqueue._core.masking.jobs import Mask, mask_of, masked_job
from aioqueue._core.masking.names import is_secret
from aioqueue._core.masking.patterns import MASK
from aioqueue._core.records import WAITING_STATES, JobInfo, JobState, StepInfo
from aioqueue._core.survey_records import ActionInfo, Terms, Wait

_STEPS_SEARCHED_AT_EACH_END = 50
_MOST_AWAITED = 20
_NO_TERMS = Terms(None, None, None)


@dataclass(frozen=True, slots=True)
class Step:
    number: int
    """From 1. A form names a step by this, since its name may be masked."""
    info: StepInfo
    value: Any
    """What it saved, or the value of the signal that came."""


@dataclass(frozen=True, slots=True)
class Report:
    job: JobInfo
    """With only those of its steps that were asked for."""
    now: datetime
    steps: list[Step]
    step_count: int
    earlier_attempts: int
    actions: list[ActionInfo]
    terms: Terms
    family: Family
    fleet: Fleet
    wait: Wait | None
    awaited: list[Step]
    """The first of the steps that it is suspended for."""
    ahead: list[Relative]
    """The holders of the slots that it waits for, or the leader of its chunk."""
    mask: Mask

    @property
    def is_stopping(self) -> bool:
        was_cancelled = any(each.action == "cancel" for each in self.actions)
        return self.job.state is JobState.CLAIMED and was_cancelled

    @property
    def has_expired(self) -> bool:
        expiry, end = self.terms.expires_at, self.job.finished_at
        by_hand = any(each.action == "discard" for each in self.actions)
        is_late = expiry is not None and end is not None and expiry <= end
        return self.job.state is JobState.DISCARDED and is_late and not by_hand


async def report_on(admin: Admin, job_id: int, shown: slice = slice(None)) -> Report:
    """`shown` picks from its steps. Raises JobNotFoundError."""
    job, survey = await admin.job(job_id).info(), admin.survey
    wait = await survey.wait(job_id) if job.state in WAITING_STATES else None
    numbered = list(enumerate(job.steps, 1))
    # Whichever steps are shown, an error may repeat a secret that one of these has saved.
    ends = job.steps[:_STEPS_SEARCHED_AT_EACH_END] + job.steps[-_STEPS_SEARCHED_AT_EACH_END:]
    read = {step.name: step for step in ends + job.steps[shown]}
    values = await survey.step_values(job_id, list(read)) if read else {}
    by_name = [
        dict.fromkeys([name, read[name].signal or name], value) for name, value in values.items()
    ]

    terms = await survey.terms(job_id) or _NO_TERMS
    awaited = set(wait.steps if wait else ())
    return Report(
        job=replace(job, steps=job.steps[shown]),
        now=await survey.now(),
        steps=[Step(number, step, values.get(step.name)) for number, step in numbered[shown]],
        step_count=len(numbered),
        earlier_attempts=sum(each.earlier_attempts for each in await survey.jobs([job_id])),
        actions=await survey.actions(job_id),
        terms=replace(terms, on_failure=terms.on_failure or admin.failure_handler(job.task)),
        family=await survey.family(job_id),
        fleet=Fleet.of(await admin.processes()),
        wait=wait,
        awaited=[Step(n, step, None) for n, step in numbered if step.name in awaited][
            :_MOST_AWAITED
        ],
        ahead=[
            Relative(each.id, each.task, each.state) for each in await survey.jobs(_ahead(wait))
        ],
        mask=mask_of(job, *by_name),
    )


def masked(report: Report, **bounds: int) -> Report:
    mask, wait, family = report.mask, report.wait, report.family

    def masked_step(step: Step) -> Step:
        is_hidden = is_secret(step.info.name) or is_secret(step.info.signal or "")
        value = MASK if is_hidden and step.value is not None else step.value
        return Step(step.number, mask.step(step.info), mask.value(value, **bounds))

    if wait:
        obstacle = wait.obstacle and replace(wait.obstacle, key=mask.text(wait.obstacle.key))
        wait = replace(wait, obstacle=obstacle, steps=[mask.text(name) for name in wait.steps])
    open_children = {mask.text(name): jobs for name, jobs in family.open_children.items()}
    return replace(
        report,
        job=masked_job(report.job, mask, **bounds),
        steps=[masked_step(step) for step in report.steps],
        awaited=[masked_step(step) for step in report.awaited],
        actions=[
            replace(each, detail=each.detail and mask.text(each.detail)) for each in report.actions
        ],
        family=replace(family, open_children=open_children),
        wait=wait,
    )


def _ahead(wait: Wait | None) -> list[int]:
    if wait and wait.chunk and wait.chunk.leader_id:
        return [wait.chunk.leader_id]
    return wait.obstacle.holder_ids if wait and wait.obstacle else []
