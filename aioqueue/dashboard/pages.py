"""The pages about the system as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._api.admin.fleet import Fleet
from aioqueue._core.masking.jobs import masked_summary
from aioqueue._core.records import UNFINISHED_STATES, JobState
from aioqueue._core.survey_records import Count, QueueSurvey
from aioqueue.dashboard import charts
from aioqueue.dashboard.job_actions import ACTIONS
from aioqueue.dashboard.trends import Trends
from aioqueue.dashboard.visit import PAGE_SIZE, Site, Visit

_QUEUES_ON_OVERVIEW = 10
_JOBS_PER_PROCESS = 5


@dataclass(frozen=True)
class Slice[T]:
    items: Sequence[T]
    number: int
    last_number: int


def routes(site: Site) -> list[Route]:
    return [
        site.page("/", overview),
        site.page("/queues", queues),
        site.page("/queues/show", queue),
        site.page("/failures", failures),
        site.page("/processes", processes),
        site.page("/recurring", recurring),
        site.page("/batches", batches),
    ]


async def overview(visit: Visit) -> Response:
    admin = visit.jobs.admin
    span = chosen_span(visit)
    queues = await admin.survey.queues()
    return visit.render(
        "overview.html",
        span=span,
        charts=charts.of_activity(await admin.survey.activity(span.step, span.steps), span),
        totals=totals(queues),
        trends=await Trends.of(visit, queues),
        queues=sorted(queues, key=_need_of_attention, reverse=True)[:_QUEUES_ON_OVERVIEW],
        queue_count=len(queues),
        paused_count=sum(queue.paused for queue in queues),
        fleet=Fleet.of(await admin.processes()),
    )


async def queues(visit: Visit) -> Response:
    admin, wanted = visit.jobs.admin, visit.inputs.text("search")
    found = [
        queue for queue in await admin.survey.queues() if wanted.casefold() in queue.name.casefold()
    ]
    fleet = Fleet.of(await admin.processes())
    declared = {task.queue for task in visit.jobs.tasks.values()}
    served = {name for process in fleet.processes for name in process.queues if "*" not in name}
    return visit.render(
        "queues.html",
        page=page_of(visit, found),
        trends=await Trends.of(visit, found),
        search=wanted,
        fleet=fleet,
        known=sorted(declared | served),
    )


async def queue(visit: Visit) -> Response:
    admin, span, name = visit.jobs.admin, chosen_span(visit), visit.inputs.text("name")
    periods = await admin.survey.activity(span.step, span.steps, queue=name)
    queues = await admin.survey.queues()
    none = {state: replace(count, value=0) for state, count in totals(queues).items()}
    found = {each.name: each for each in queues}.get(name, QueueSurvey(name, none, None, False))
    return visit.render(
        "queue.html",
        span=span,
        queues=[found],
        trends=await Trends.of(visit, [found]),
        backlog_charts=charts.of_backlog(periods, span, found.backlog),
        charts=charts.of_activity(periods, span),
        fleet=Fleet.of(await admin.processes()),
    )


async def failures(visit: Visit) -> Response:
    groups = await visit.jobs.admin.survey.failures()
    total = sum((group.count for group in groups), Count())
    page = page_of(visit, groups)
    # From the jobs, whose arguments tell which secrets a message may repeat.
    newest = await visit.jobs.admin.survey.jobs([group.newest_job_id for group in page.items])
    messages = {job.id: (masked_summary(job).last_error or "").partition(": ")[2] for job in newest}
    return visit.render("failures.html", page=page, total=total, messages=messages, actions=ACTIONS)


async def processes(visit: Visit) -> Response:
    admin = visit.jobs.admin
    registered = await admin.processes()
    page = page_of(visit, registered)
    ids = [process.id for process in page.items]
    return visit.render(
        "processes.html",
        fleet=Fleet.of(registered),
        page=page,
        running=await admin.survey.longest_running(ids, _JOBS_PER_PROCESS),
    )


async def recurring(visit: Visit) -> Response:
    admin, wanted = visit.jobs.admin, visit.inputs.text("search")
    found = await admin.survey.schedules(
        containing=wanted, after=visit.inputs.text("after"), limit=PAGE_SIZE + 1
    )
    return visit.render(
        "recurring.html",
        schedules=found[:PAGE_SIZE],
        after=found[PAGE_SIZE - 1].key if len(found) > PAGE_SIZE else None,
        search=wanted,
        fleet=Fleet.of(await admin.processes()),
    )


async def batches(visit: Visit) -> Response:
    before = visit.inputs.number("before")
    found = await visit.jobs.admin.survey.batches(limit=PAGE_SIZE + 1, before=before)
    return visit.render(
        "batches.html",
        batches=found[:PAGE_SIZE],
        before=found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None,
    )


def chosen_span(visit: Visit) -> charts.Span:
    return charts.SPANS[visit.inputs.choice("span", charts.SPANS) or "1h"]


def totals(queues: Sequence[QueueSurvey]) -> dict[JobState, Count]:
    return {
        state: sum((queue.counts[state] for queue in queues), Count())
        for state in UNFINISHED_STATES
    }


def _need_of_attention(queue: QueueSurvey) -> tuple[bool, timedelta, int, bool]:
    jobs = sum(count.value for count in queue.counts.values())
    is_busy = any(queue.counts[state].value for state in (JobState.READY, JobState.CLAIMED))
    return is_busy, queue.oldest_ready_age or timedelta(), jobs, queue.paused


def page_of[T](visit: Visit, items: Sequence[T]) -> Slice[T]:
    """A page past the end gives the last one: the list may have shrunk since the link was made."""
    last_number = max(1, -(-len(items) // PAGE_SIZE))
    number = min(visit.inputs.number("page") or 1, last_number)
    return Slice(items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, last_number)
