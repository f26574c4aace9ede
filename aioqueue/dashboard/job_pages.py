"""The list of jobs, and the page of one."""

import re
from typing import Any

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._api.admin import reasons
from aioqueue._api.admin.report import masked, report_on
from aioqueue._api.filters import Filter, read_filter, terms_of
from aioqueue._core.errors import ConfigError, JobNotFoundError
from aioqueue._core.masking.jobs import masked_summary
from aioqueue._core.records import JobState
from aioqueue._core.survey_records import Count
from aioqueue.dashboard.job_actions import ACTIONS
from aioqueue.dashboard.pages import totals
from aioqueue.dashboard.timeline import Timeline
from aioqueue.dashboard.visit import PAGE_SIZE, Site, Visit

_MOST_COUNTED = 1000


def routes(site: Site) -> list[Route]:
    return [site.page("/jobs", job_list), site.page("/jobs/{id}", job)]


async def job_list(visit: Visit) -> Response:
    inputs, survey = visit.inputs, visit.jobs.admin.survey
    typed_id = re.fullmatch(r"(#?) *([1-9][0-9]{0,17})", inputs.text("where"))
    if job_id := inputs.number("id") or (typed_id and typed_id[1] and typed_id[2]):
        return visit.redirect(f"jobs/{job_id}")
    before = inputs.number("before")
    try:
        filter = inputs.job_filter()
        state = read_filter(filter).state
    except ConfigError as error:
        return _render_list(visit, Filter(), status=400, mistake=str(error))
    actions = [action for action in ACTIONS.values() if state in action.states_in_bulk]
    limit = _MOST_COUNTED if actions and not filter["where"] else PAGE_SIZE
    matches = await survey.search(
        limit=limit, before=before, masked=True, next_due_first=True, **filter
    )
    namesakes = await survey.jobs([int(typed_id[2])]) if typed_id else []
    found = await survey.jobs(matches.ids[:PAGE_SIZE])
    counts = await _counts(visit, filter)
    is_whole = before is None and matches.before is None
    return _render_list(
        visit,
        filter,
        jobs=[masked_summary(job) for job in found if state in (None, job.state)],
        before=matches.ids[PAGE_SIZE - 1] if len(matches.ids) > PAGE_SIZE else matches.before,
        is_cut_short=matches.before is not None and len(matches.ids) < PAGE_SIZE,
        counts=counts,
        count=Count(len(matches.ids)) if is_whole else state and counts.get(state),
        actions=actions,
        namesake=namesakes[0] if namesakes else None,
    )


async def job(visit: Visit, **values: Any) -> Response:
    job_id, last = visit.inputs.number("id") or 0, visit.inputs.number("steps")
    shown = slice(max(0, last - PAGE_SIZE), last) if last else slice(-PAGE_SIZE, None)
    try:
        report = await report_on(visit.jobs.admin, job_id, shown)
    except JobNotFoundError:
        raise JobNotFoundError(
            f"There is no job {job_id}. If there was, it has ended and been cleared."
        ) from None
    report = masked(report, most_values=1000, longest=2000)
    return visit.render(
        "job.html",
        report=report,
        job=report.job,
        reasons=reasons.why_it_waits(report),
        epitaph=reasons.why_it_never_ran(report),
        timeline=Timeline.of(report),
        actions=[
            each
            for each in ACTIONS.values()
            if report.job.state in each.states and not report.is_stopping
        ],
        **values,
    )


def _render_list(visit: Visit, filter: Filter, **values: Any) -> Response:
    fields = visit.inputs.filter_fields()
    return visit.render(
        "jobs.html",
        filter=filter,
        terms={name: text for name, text in fields.items() if name != "state"},
        tasks=sorted(visit.jobs.tasks),
        **values,
    )


async def _counts(visit: Visit, filter: Filter) -> dict[JobState, Count]:
    """For the tabs. A filtered page spends its time on the search instead."""
    if terms_of(filter).keys() - {"state"}:
        return {}
    return totals(await visit.jobs.admin.survey.queues())
