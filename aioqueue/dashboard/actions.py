"""What the buttons do."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from aioqueue._api.admin.admin import Admin
from aioqueue._core.errors import JobStateError
from aioqueue._core.records import ELIGIBLE_STATES, WAITING_STATES, JobState
from aioqueue.dashboard.visit import Site, Visit

# A server waits for its requests before it shuts down, so a long action takes several.
_SECONDS_PER_REQUEST = 2
_JOBS_PER_STEP = 1000


@dataclass(frozen=True)
class Action:
    name: str
    label: str
    label_in_bulk: str
    apply: Callable[[Admin, Sequence[int]], Awaitable[int]]
    states: tuple[JobState, ...]
    states_in_bulk: tuple[JobState, ...]
    is_final: bool = False


ACTIONS = {
    action.name: action
    for action in (
        Action(
            "retry",
            "Retry",
            "Retry all",
            Admin.retry,
            ELIGIBLE_STATES["retry"],
            ELIGIBLE_STATES["retry"],
        ),
        Action(
            "run-now",
            "Run now",
            "Run all now",
            Admin.run_now,
            ELIGIBLE_STATES["run_now"],
            ELIGIBLE_STATES["run_now"],
        ),
        Action(
            "cancel",
            "Cancel",
            "Cancel all",
            Admin.cancel,
            ELIGIBLE_STATES["cancel"],
            WAITING_STATES,
            is_final=True,
        ),
        Action(
            "discard",
            "Discard",
            "Discard all",
            Admin.discard,
            ELIGIBLE_STATES["discard"],
            (JobState.FAILED,),
            is_final=True,
        ),
    )
}


def routes(site: Site) -> list[Route]:
    return [
        site.action("/jobs/all/{action}", act_on_all),
        site.action("/jobs/{id}/{action}", act_on_one),
        site.action("/queues/pause", pause),
        site.action("/queues/resume", resume),
        site.action("/recurring/run", run_schedule),
    ]


async def act_on_one(visit: Visit) -> Response:
    action = _action(visit)
    changed = await action.apply(visit.jobs.admin, [visit.inputs.number("id") or 0])
    return _go_back(visit, done=action.name, changed=changed)


async def act_on_all(visit: Visit) -> Response:
    admin, action, filter = visit.jobs.admin, _action(visit), visit.inputs.job_filter()
    if filter["state"] not in action.states_in_bulk:
        states = ", ".join(action.states_in_bulk)
        raise JobStateError(f"{action.label_in_bulk} needs one of these states: {states}")
    before = visit.inputs.number("before")
    changed = visit.inputs.number("changed", lowest=0) or 0
    deadline = time.monotonic() + _SECONDS_PER_REQUEST
    while True:
        matches = await admin.survey.search(limit=_JOBS_PER_STEP, before=before, **filter)
        changed += await action.apply(admin, matches.ids)
        if (before := matches.before) is None:
            return _go_back(visit, done=action.name, changed=changed)
        if time.monotonic() >= deadline:
            fields = {**filter, "before": before, "changed": changed}
            back = visit.inputs.text("back")
            return visit.render("working.html", action=action, fields=fields, back=back)


async def pause(visit: Visit) -> Response:
    await visit.jobs.admin.pause(visit.inputs.text("queue"))
    return _go_back(visit, done="pause")


async def resume(visit: Visit) -> Response:
    await visit.jobs.admin.resume(visit.inputs.text("queue"))
    return _go_back(visit, done="resume")


async def run_schedule(visit: Visit) -> Response:
    job = await visit.jobs.admin.run_schedule(visit.inputs.text("key"))
    return visit.redirect(f"jobs/{job.id}", done="duplicate" if job.duplicate else "run")


def _action(visit: Visit) -> Action:
    if action := ACTIONS.get(visit.inputs.text("action")):
        return action
    raise HTTPException(404)


def _go_back(visit: Visit, **notice: object) -> Response:
    """The address is taken as relative to the dashboard, so it cannot lead to another site."""
    route, _, query = visit.inputs.text("back").partition("?")
    return visit.redirect(route, **{**dict(parse_qsl(query)), **notice})
