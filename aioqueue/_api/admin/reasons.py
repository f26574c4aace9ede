"""Says why a job waits, or never ran, in the same words on its page and in `aioqueue show`.

The sentences are templates, so that each of the two shows times, and names marked `:code`, its way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string.templatelib import Template

from aioqueue._api.admin.report import Report, Step
from aioqueue._core.family import OPEN, Relative
from aioqueue._core.formats import amount, counted, duration
from aioqueue._core.records import JobInfo, JobState
from aioqueue._core.survey_records import Chunk, Obstacle, Wait


@dataclass(frozen=True, slots=True)
class Reason:
    text: Template
    jobs: Sequence[Relative] = ()
    """Some of those that it is about."""
    jobs_label: str = ""
    wait: Step | None = None
    """A step that a signal would end."""
    is_pause: bool = False


def why_it_waits(report: Report) -> list[Reason]:
    wait = report.wait
    return [*_own_reasons(report, wait), *_outer_reasons(report, wait)] if wait else []


def why_it_never_ran(report: Report) -> Template | None:
    if report.has_expired:
        return t"It expired {report.terms.expires_at}, before it could start."
    if (
        report.job.state is JobState.CANCELLED
        and "abandoned" in report.family.prerequisites.endings
    ):
        return t"A job that it was to run after has been cancelled, discarded or deleted."
    return None


def step_status(step: Step, job: JobInfo) -> str:
    info = step.info
    if job.finished_at and not info.saved_at:
        return "left unfinished"
    match info.kind, info.saved_at is not None:
        case "wait", True:
            return f"got {info.signal}" if info.signal else "timed out"
        case "wait", False:
            return "waiting for a signal"
        case "sleep", is_over:
            return "slept" if is_over else "sleeping"
        case "children", is_over:
            return "children ended" if is_over else "waiting for children"
        case "cursor", _:
            return "cursor"
    return "saved"


def _own_reasons(report: Report, wait: Wait) -> Iterator[Reason]:
    job = report.job
    if wait.is_cancelled:
        yield Reason(t"It has been cancelled, and a dispatcher has yet to end it.")
    if wait.awaits_known_task:
        yield Reason(
            t"No running worker has the task {job.task:code}. Unless one starts, or a running "
            t"process names the task with {'jobs.remote':code}, the job fails after "
            t"{'unknown_task_timeout':code}."
        )
    elif job.scheduled_at and (job.state is JobState.SCHEDULED or job.scheduled_at > report.now):
        subject = "Its retry" if job.attempts else "It"
        tense = "is" if job.scheduled_at > report.now else "was"
        yield Reason(t"{subject} {tense} due {job.scheduled_at}.")
    if wait.obstacle:
        yield Reason(_obstacle(wait.obstacle), report.ahead, "Held by")
    if wait.chunk:
        yield Reason(_chunk(wait.chunk), report.ahead, "Led by")
    for step in report.awaited:
        yield _step(report, step)
    if (others := len(wait.steps) - len(report.awaited)) > 0:
        yield Reason(t"It also waits for {counted(others, 'other step')}.")
    if job.state is JobState.SUSPENDED and not wait.steps and report.family.prerequisites:
        yield _prerequisites(report)


def _outer_reasons(report: Report, wait: Wait) -> Iterator[Reason]:
    job, workers = report.job, report.fleet.serving(report.job.queue)
    if job.state is not JobState.READY and not report.fleet.has("dispatcher"):
        yield Reason(t"No dispatcher is running to make it ready.")
    if wait.paused:
        yield Reason(t"The queue {job.queue:code} is paused.", is_pause=True)
    if not workers.processes:
        yield Reason(t"No running worker serves the queue {job.queue:code}.")
    elif job.state is JobState.READY and not (wait.paused or wait.awaits_known_task):
        yield Reason(
            t"It waits for its turn. The workers that serve its queue have "
            t"{amount(workers.running)} of {counted(workers.slots, 'slot')} in use."
        )


def _obstacle(obstacle: Obstacle) -> Template:
    if obstacle.period:
        text = (
            t"The rate {obstacle.key:code} allows {counted(obstacle.size, 'start')} in "
            t"{duration(obstacle.period)}, with {amount(obstacle.held)} used."
        )
        if obstacle.next_slot_at:
            text += t" The next slot comes free {obstacle.next_slot_at}."
    else:
        text = (
            t"The limit {obstacle.key:code} allows {counted(obstacle.size, 'job')} at once, "
            t"with {counted(obstacle.held, 'slot')} taken."
        )
    if not obstacle.ahead.value:
        return text + t" It is next in line."
    bound = "" if obstacle.ahead.exact else "at least "
    return text + t" It is behind {bound}{counted(obstacle.ahead.value, 'other job')}."


def _chunk(chunk: Chunk) -> Template:
    if chunk.leader_id:
        return t"It runs in a chunk, and waits for a worker to start the next one."
    if chunk.members >= chunk.size:
        return t"It runs in a chunk. The next one is full, and waits for a dispatcher."
    return (
        t"It waits for its chunk to fill, which has {amount(chunk.members)} of "
        t"{counted(chunk.size, 'job')}. Full or not, the chunk is due {chunk.due_at}."
    )


def _step(report: Report, step: Step) -> Reason:
    info = step.info
    subject = t"The step {info.name:code}"
    children = report.family.open_children.get(info.name)
    is_due = info.due_at is not None and info.due_at <= report.now
    if info.saved_at or is_due or (info.kind == "children" and not children):
        return Reason(subject + t" is over, and a dispatcher has yet to resume the job.")
    if children:
        return Reason(
            subject + t" waits for {counted(children.total, 'child', 'children')} to end.",
            children.named,
        )
    if info.kind == "sleep":
        return Reason(subject + t" sleeps, and is due {info.due_at}.")
    text = subject + t" waits for"
    for place, (signal, key) in enumerate(info.signals):
        text += t"{' or' if place else ''} the signal {signal:code} on the key {key:code}"
    text += t". It times out {info.due_at}." if info.due_at else t". It has no timeout."
    return Reason(text, wait=step)


def _prerequisites(report: Report) -> Reason:
    prerequisites = report.family.prerequisites
    endings = prerequisites.endings
    text = t"It runs after {counted(prerequisites.total, 'other job')}."
    if "abandoned" in endings:
        text += t" One has been given up, so a dispatcher will cancel this job too."
    elif failed := endings.get("failed"):
        text += t" Of those, {amount(failed)} {_has(failed.value)} failed, and must be retried."
    elif left := endings.get(OPEN):
        text += t" Of those, {amount(left)} {_has(left.value)} yet to finish."
    return Reason(text, [job for job in prerequisites.named if job.state not in ("finished", None)])


def _has(count: int) -> str:
    return "has" if count == 1 else "have"
