"""What the buttons for jobs do. Each stays within what its page showed."""

import time
from dataclasses import asdict, dataclass

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from aioqueue._api.filters import Filter
from aioqueue._core.errors import JobStateError
from aioqueue._core.manual import Effect, Seen
from aioqueue._core.records import ELIGIBLE_STATES, WAITING_STATES, JobState
from aioqueue.dashboard.visit import Site, Visit

# A server waits for its requests before it shuts down, so a long action takes several.
_SECONDS_PER_REQUEST = 2


@dataclass(frozen=True)
class Action:
    name: str
    label: str
    label_in_bulk: str
    states_in_bulk: tuple[JobState, ...]
    is_final: bool = False

    @property
    def admin_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def states(self) -> tuple[JobState, ...]:
        return ELIGIBLE_STATES[self.admin_name]


ACTIONS = {
    action.name: action
    for action in (
        Action("retry", "Retry", "Retry all", ELIGIBLE_STATES["retry"]),
        Action("run-now", "Run now", "Run all now", ELIGIBLE_STATES["run_now"]),
        Action("cancel", "Cancel", "Cancel all", WAITING_STATES, is_final=True),
        Action("discard", "Discard", "Discard all", (JobState.FAILED,), is_final=True),
    )
}


def routes(site: Site) -> list[Route]:
    return [
        site.action("/jobs/all/{action}", act_on_all),
        site.action("/jobs/{id}/{action}", act_on_one),
    ]


async def act_on_one(visit: Visit) -> Response:
    action, inputs = _action(visit), visit.inputs
    state = JobState(inputs.choice("state", action.states) or action.states[0])
    # Whoever gives up on a waiting job means it for as long as the job waits.
    is_given_up = action.is_final and state in WAITING_STATES
    seen = Seen(WAITING_STATES) if is_given_up else Seen([state], inputs.seen_at())
    effect = await visit.admin.apply(action.admin_name, [inputs.number("id") or 0], seen)
    return visit.go_back(done=action.name, **asdict(effect))


async def act_on_all(visit: Visit) -> Response:
    action, inputs, filter = _action(visit), visit.inputs, visit.inputs.job_filter()
    if filter["state"] not in action.states_in_bulk:
        states = ", ".join(action.states_in_bulk)
        raise JobStateError(f"{action.label_in_bulk} needs one of these states: {states}")
    if (count := inputs.number("count")) is None:
        return await _count_and_ask(visit, action, filter)

    before, seen_at = inputs.number("before"), inputs.seen_at()
    effect = Effect(inputs.number("changed", lowest=0) or 0)
    deadline = time.monotonic() + _SECONDS_PER_REQUEST
    async for matches in visit.admin.survey.scan(before=before, masked=True, **filter):
        seen = Seen([JobState(filter["state"])], seen_at, max(0, count - effect.changed))
        effect += await visit.admin.apply(action.admin_name, matches.ids, seen)
        if effect.changed >= count:
            break
        if matches.before and time.monotonic() >= deadline:
            progress = {"before": matches.before, "count": count, "changed": effect.changed}
            return _go_on(visit, action, seen=seen_at, **progress)
    return visit.go_back(done=action.name, **asdict(effect))


async def _count_and_ask(visit: Visit, action: Action, filter: Filter) -> Response:
    """For more jobs than a page has the time to count."""
    before, counted = visit.inputs.number("before"), visit.inputs.number("counted", lowest=0) or 0
    seen_at = visit.inputs.seen_at() if before else visit.now  # when the counting began
    deadline = time.monotonic() + _SECONDS_PER_REQUEST
    async for matches in visit.admin.survey.scan(before=before, masked=True, **filter):
        counted += len(matches.ids)
        if matches.before and time.monotonic() >= deadline:
            return _go_on(visit, action, seen=seen_at, before=matches.before, counted=counted)
    if not counted:
        return visit.go_back(done=action.name, changed=0)
    return visit.render(
        "question.html",
        action=action,
        filter=filter,
        fields=visit.inputs.filter_fields(),
        count=counted,
        seen=seen_at,
        back=visit.inputs.text("back"),
    )


def _go_on(visit: Visit, action: Action, **progress: object) -> Response:
    back, fields = visit.inputs.text("back"), {**visit.inputs.filter_fields(), **progress}
    return visit.render("working.html", action=action, fields=fields, back=back)


def _action(visit: Visit) -> Action:
    if action := ACTIONS.get(visit.inputs.text("action")):
        return action
    raise HTTPException(404)
