"""How soon `watch()` tells of a change, and what the watchers cost the database."""

import asyncio
import random
import time

from aioqueue import Job, JobState, enqueue_many
from benchmarks.percentiles import median_and_p99
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.cpu import Meter
from benchmarks.wide.rig import Rig

# Each job ends at a random time in this many seconds.
SPREAD = 3


async def watchers(trial: Trial) -> list[Figure]:
    """Each job has a watcher, and all run at once."""
    rig, meter = Rig(trial, concurrency=trial.size), await Meter.of(trial.direct_dsn)
    all_seen_running = asyncio.Barrier(trial.size)
    ends: dict[int, float] = {}
    may_end = asyncio.Event()

    @rig.jobs.task(name="watched")
    async def watched(number: int) -> None:
        await may_end.wait()
        await asyncio.sleep(random.uniform(0, SPREAD))
        ends[number] = time.monotonic()

    async def delay_of(number: int, job: Job[None]) -> float:
        async for info in job.watch():
            if info.state == JobState.CLAIMED:
                await all_seen_running.wait()
                may_end.set()
        expect("last state seen", info.state, JobState.FINISHED)
        return time.monotonic() - ends[number]

    await rig.jobs.migrate()
    async with rig.jobs.running():
        jobs = await enqueue_many([watched.prepare(number) for number in range(trial.size)])
        delays = asyncio.gather(*(delay_of(number, job) for number, job in enumerate(jobs)))
        await may_end.wait()
        with meter:
            began = time.monotonic()
            await delays
            seconds = time.monotonic() - began
    return [
        *median_and_p99(delays.result(), "a job's end to its watcher"),
        Figure("database CPU", 100 * meter.seconds / seconds, "%"),
    ]
