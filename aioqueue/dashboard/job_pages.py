"""The list of jobs, and the page of one."""

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._api.filters import Filter
from aioqueue._core.masking.jobs import Mask, masked_job, masked_summary
from aioqueue._core.records import JobState
from aioqueue._core.survey_records import Count
from aioqueue.dashboard.actions import ACTIONS
from aioqueue.dashboard.fleet import Fleet
from aioqueue.dashboard.pages import totals
from aioqueue.dashboard.visit import PAGE_SIZE, Site, Visit


def routes(site: Site) -> list[Route]:
    return [site.page("/jobs", job_list), site.page("/jobs/{id}", job)]


async def job_list(visit: Visit) -> Response:
    if job_id := visit.inputs.number("id"):
        return visit.redirect(f"jobs/{job_id}")
    survey, filter = visit.jobs.admin.survey, visit.inputs.job_filter()
    matches = await survey.search(limit=PAGE_SIZE, before=visit.inputs.number("before"), **filter)
    state = filter["state"]
    found = await survey.jobs(matches.ids)
    return visit.render(
        "jobs.html",
        jobs=[masked_summary(job) for job in found if state in (None, job.state)],
        before=matches.before,
        is_cut_short=matches.before is not None and len(matches.ids) < PAGE_SIZE,
        filter=filter,
        terms={name: value for name, value in filter.items() if value and name != "state"},
        counts=await _counts(visit, filter),
        tasks=sorted(visit.jobs.tasks),
        actions=[action for action in ACTIONS.values() if state in action.states_in_bulk],
    )


async def job(visit: Visit) -> Response:
    admin = visit.jobs.admin
    info = await visit.jobs.job(visit.inputs.number("id") or 0).info()
    wait = await admin.survey.wait(info.id)
    return visit.render(
        "job.html",
        job=masked_job(info, most_values=1000, longest=2000),
        mask=Mask(info.arguments),
        wait=wait,
        holders=await admin.survey.jobs(wait.obstacle.holder_ids) if wait and wait.obstacle else [],
        fleet=Fleet(await admin.processes()),
        actions=[action for action in ACTIONS.values() if info.state in action.states],
    )


async def _counts(visit: Visit, filter: Filter) -> dict[JobState, Count]:
    """For the tabs. A filtered page spends its time on the search instead."""
    if any(value for name, value in filter.items() if name != "state"):
        return {}
    return totals(await visit.jobs.admin.survey.queues())
