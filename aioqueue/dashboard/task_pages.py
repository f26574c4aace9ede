"""The list of tasks, and the page of one."""

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._core.histograms import Histogram
from aioqueue._core.survey_records import TaskSurvey
from aioqueue.dashboard import charts
from aioqueue.dashboard.pages import chosen_span, page_of
from aioqueue.dashboard.visit import Site, Visit


def routes(site: Site) -> list[Route]:
    return [site.page("/tasks", task_list), site.page("/tasks/show", task)]


async def task_list(visit: Visit) -> Response:
    span, wanted = chosen_span(visit), visit.inputs.text("search")
    busy = await visit.jobs.admin.survey.tasks(span.step, span.steps)
    idle = map(_idle, sorted(visit.jobs.tasks.keys() - {each.name for each in busy}))
    found = [each for each in (*busy, *idle) if wanted.casefold() in each.name.casefold()]
    return visit.render("tasks.html", span=span, page=page_of(visit, found), search=wanted)


async def task(visit: Visit) -> Response:
    survey, span, name = visit.jobs.admin.survey, chosen_span(visit), visit.inputs.text("name")
    [found] = await survey.tasks(span.step, span.steps, name=name) or [_idle(name)]
    periods = await survey.activity(span.step, span.steps, task=name)
    return visit.render(
        "task.html", span=span, task=found, charts=charts.of_activity(periods, span)
    )


def _idle(name: str) -> TaskSurvey:
    return TaskSurvey(name, 0, 0, Histogram(), Histogram())
