"""Steps of other kinds and sizes than the peers are compared on."""

import secrets

from aioqueue import step
from benchmarks.checks import expect_rows
from benchmarks.database import connected, open_pool
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Prepare, Rig
from benchmarks.workflows.aioqueue_engine import AioQueueEngine
from benchmarks.workflows.compared import STEPS

SLEEP = 0.1
CONNECTIONS = 10


async def from_def_tasks(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    def note(number: int) -> int:
        rig.ran(number)
        return number

    @rig.jobs.task(name="blocking")
    def blocking(number: int) -> None:
        for position in range(STEPS):
            expect("result", step.run_sync(f"step {position}", note, number), number)

    return await _drain(trial, rig, blocking.prepare)


async def large_results(trial: Trial, length: int) -> list[Figure]:
    rig = Rig(trial)
    payload = secrets.token_urlsafe(length)[:length]  # random, or PostgreSQL would compress it away

    async def fetch(number: int) -> str:
        rig.ran(number)
        return payload

    @rig.jobs.task(name="large")
    async def large(number: int) -> None:
        for position in range(STEPS):
            expect("length", len(await step.run(f"step {position}", fetch, number)), length)

    [drained] = await _drain(trial, rig, large.prepare)
    return [drained, Figure("saved", drained.value * STEPS * length / 1e6, "MB/s")]


async def sleeping(trial: Trial) -> list[Figure]:
    """A sleep comes before each step, so each job runs four times and replays what it has saved."""
    rig = Rig(trial)

    async def note(number: int) -> None:
        rig.ran(number)

    @rig.jobs.task(name="sleeper")
    async def sleeper(number: int) -> None:
        for position in range(STEPS):
            await step.sleep(f"sleep {position}", SLEEP)
            await step.run(f"step {position}", note, number)

    return await _drain(trial, rig, sleeper.prepare)


async def written_once(trial: Trial) -> list[Figure]:
    """Each job writes a row in a transaction of its own, with `step.once`."""
    rig, pool = Rig(trial), await open_pool(trial.dsn, CONNECTIONS)
    await pool.execute("CREATE TABLE written (number integer PRIMARY KEY)")

    @rig.jobs.task(name="write")
    async def write(number: int) -> None:
        async with pool.acquire() as connection, connection.transaction():
            if await step.once("write", conn=connection):
                await connection.execute("INSERT INTO written VALUES ($1)", number)
        rig.ran(number)

    await rig.fill(write.prepare)
    drained = await rig.drain()
    await expect_rows(pool, "rows written", "SELECT FROM written", trial.size)
    return [drained]


async def _drain(trial: Trial, rig: Rig, prepare: Prepare) -> list[Figure]:
    await rig.fill(prepare)
    drained = await rig.drain(runs_each=STEPS)
    async with connected(trial.direct_dsn) as database:
        await expect_rows(database, "saved steps", AioQueueEngine.saved_steps, trial.size * STEPS)
    return [Figure("", drained.value, "workflows/s")]
