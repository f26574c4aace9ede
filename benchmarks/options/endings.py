"""Jobs that end badly: ones with a failure handler, and ones that expire."""

import asyncio
import time

from benchmarks.checks import expect_each_ran, in_state, until_none
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, rate

EXPIRES = 0.5


async def handled_failures(trial: Trial) -> list[Figure]:
    """Times until each job has failed and its handler has finished."""
    rig = Rig(trial)
    failed: list[int] = []

    @rig.jobs.task(name="handler", queue="callbacks")
    async def handler(number: int) -> None:
        rig.ran(number)

    @rig.jobs.task(name="broken", on_failure=handler)
    async def broken(number: int) -> None:
        failed.append(number)
        raise ConnectionError("the service is down")

    await rig.fill(broken.prepare)
    drained = await rig.drain(ending="failed")
    expect_each_ran(failed, trial.size)
    return [drained]


async def expired(trial: Trial, roles: list[str]) -> list[Figure]:
    """The roles start once every job has expired."""
    rig = Rig(trial)

    @rig.jobs.task(name="stale", expires=EXPIRES)
    async def stale(number: int) -> None:
        rig.ran(number)

    await rig.fill(stale.prepare)
    await asyncio.sleep(EXPIRES)
    live = f"{in_state('ready')} UNION ALL {trial.system.unsettled}"
    async with connected(trial.direct_dsn) as database:
        await settle(database)
        began = time.monotonic()
        async with rig.jobs.running(roles):
            ended = await until_none(database, live, pause=0.02)
    await rig.expect_state("discarded")
    expect("runs", len(rig.numbers), 0)
    return [rate("discarded", trial.size, ended - began)]
