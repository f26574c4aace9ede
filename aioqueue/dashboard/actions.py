"""What the buttons for queues and schedules do."""

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._core.errors import JobStateError
from aioqueue.dashboard.visit import Site, Visit


def routes(site: Site) -> list[Route]:
    return [
        site.action("/queues/pause", pause),
        site.action("/queues/resume", resume),
        site.action("/recurring/run", run_schedule),
    ]


async def pause(visit: Visit) -> Response:
    await visit.admin.pause(visit.inputs.text("queue"))
    return visit.go_back(done="pause")


async def resume(visit: Visit) -> Response:
    await visit.admin.resume(visit.inputs.text("queue"))
    return visit.go_back(done="resume")


async def run_schedule(visit: Visit) -> Response:
    key, seen_at = visit.inputs.text("key"), visit.inputs.seen_at()
    try:
        job = await visit.admin.run_schedule(key, unless_run_since=seen_at)
    except JobStateError:
        return visit.go_back(done="already-run")
    return visit.redirect(f"jobs/{job.id}", done="duplicate" if job.duplicate else "run")
