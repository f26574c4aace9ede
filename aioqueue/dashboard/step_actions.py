"""What the buttons for a job's steps do. A form names its step by number."""

from dataclasses import asdict

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._core.errors import ConfigError
from aioqueue._core.manual import Recipient, Seen
from aioqueue._core.records import JobState
from aioqueue.dashboard import job_pages
from aioqueue.dashboard.visit import Site, Visit


def routes(site: Site) -> list[Route]:
    return [
        site.action("/jobs/{id}/steps/{step}/retry", retry_from_step),
        site.action("/jobs/{id}/steps/{step}/signal", send_signal),
    ]


async def retry_from_step(visit: Visit) -> Response:
    job_id, step = await _chosen(visit)
    if step is None:
        return visit.go_back(done="retry", changed=0)
    seen = Seen([JobState.FAILED], visit.inputs.seen_at())
    effect = await visit.admin.apply("retry", [job_id], seen, from_step=step)
    return visit.go_back(done="retry", **asdict(effect))


async def send_signal(visit: Visit) -> Response:
    (job_id, step), inputs = await _chosen(visit), visit.inputs
    to = Recipient(job_id=job_id, step=step, seen_at=inputs.seen_at())
    name, value = inputs.text("signal"), inputs.text("value")
    try:
        is_sent = step and await visit.admin.signal(name, value, to)
    except ConfigError as error:
        typed = {(inputs.number("step"), name): value}
        return await job_pages.job(
            visit, status=400, mistake=str(error), typed=typed, here=inputs.text("back")
        )
    return visit.go_back(done="signal" if is_sent else "no-wait")


async def _chosen(visit: Visit) -> tuple[int, str | None]:
    job_id, number = visit.inputs.number("id") or 0, visit.inputs.number("step") or 1
    steps = (await visit.admin.job(job_id).info()).steps
    return job_id, steps[number - 1].name if number <= len(steps) else None
