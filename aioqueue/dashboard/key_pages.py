"""The pages about the keys of limits, rates and fairness."""

from collections.abc import Sequence

from starlette.responses import Response
from starlette.routing import Route

from aioqueue._core.masking.jobs import Mask
from aioqueue._core.survey_records import FairKey, GateKey
from aioqueue.dashboard.visit import Site, Visit


def routes(site: Site) -> list[Route]:
    return [site.page("/limits", limits), site.page("/fairness", fairness)]


async def limits(visit: Visit) -> Response:
    keys = await visit.jobs.admin.survey.gate_keys()
    return visit.render("limits.html", keys=keys, shown=await _masked(visit, keys))


async def fairness(visit: Visit) -> Response:
    keys = await visit.jobs.admin.survey.fair_keys()
    return visit.render("fairness.html", keys=keys, shown=await _masked(visit, keys))


async def _masked(visit: Visit, keys: Sequence[FairKey | GateKey]) -> dict[str, str]:
    """A key may repeat a secret, which only a job's arguments tell. Without any, it is left out."""
    jobs = await visit.jobs.admin.survey.jobs([each.job_id for each in keys if each.job_id])
    masks = {job.id: Mask(job.arguments) for job in jobs if job.arguments is not None}
    return {each.key: masks[each.job_id].text(each.key) for each in keys if each.job_id in masks}
