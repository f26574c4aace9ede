"""Admin actions on a whole backlog."""

import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial

from aioqueue import Limit
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, rate


async def bulk_admin(trial: Trial) -> list[Figure]:
    rig = Rig(trial)
    admin = rig.jobs.admin

    @rig.jobs.task(name="broken")
    async def broken(number: int) -> None:
        rig.ran(number)
        raise ConnectionError("the service is down")

    @rig.jobs.task(name="limited", limit=Limit(1, key=lambda number: number % 1000))
    async def limited(number: int) -> None: ...

    async def act(label: str, action: Awaitable[int]) -> Figure:
        began = time.monotonic()
        expect(f"jobs changed by {label}", await action, trial.size)
        return rate(label, trial.size, time.monotonic() - began)

    later = broken.using(delay=3600)
    await rig.fill(later.prepare)
    async with rig.jobs:
        figures = [
            *await _looks("stats", admin.stats),
            *await _looks("list", partial(admin.list, state="scheduled")),
            await act("run_now", admin.run_now(state="scheduled")),
        ]
        await rig.drain(ending="failed")
        figures += [
            await act("retry", admin.retry(state="failed")),
            await act("cancel", admin.cancel(task="broken")),
            await act("clear_finished", admin.clear_finished()),
        ]
        await rig.fill(later.prepare)
        figures.append(await act("discard", admin.discard(state="scheduled")))
        await rig.fill(limited.prepare)
        return [*figures, await act("cancel, blocked", admin.cancel(task="limited"))]


async def _looks(label: str, query: Callable[[], Awaitable[object]]) -> list[Figure]:
    """A connection's first call also plans its statements."""
    times = []
    for _ in range(6):
        began = time.monotonic()
        expect(f"{label} found something", bool(await query()), True)
        times.append(1000 * (time.monotonic() - began))
    first, *later = times
    return [Figure(f"{label}, first", first, "ms"), Figure(label, statistics.median(later), "ms")]
