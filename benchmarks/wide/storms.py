"""Backlogs in which every job raises."""

from aioqueue import Retry, current_job
from benchmarks.scenario import Figure, Trial
from benchmarks.wide.rig import Rig

ATTEMPTS = 3


async def failure_storm(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="broken")
    async def broken(number: int) -> None:
        rig.ran(number)
        raise ConnectionError("the service is down")

    await rig.fill(broken.prepare)
    return [await rig.drain(ending="failed")]


async def retry_storm(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="flaky", retry=Retry(attempts=ATTEMPTS, wait=0.1))
    async def flaky(number: int) -> None:
        rig.ran(number)
        if current_job().attempt < ATTEMPTS:
            raise ConnectionError("the service is down")

    await rig.fill(flaky.prepare)
    return [await rig.drain(runs_each=ATTEMPTS)]
