"""Jobs that wait for others through `after=`."""

import time
from typing import Any

from aioqueue import Job, Task, enqueue, enqueue_many
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, rate


async def chains(trial: Trial, width: int) -> list[Figure]:
    """That many chains side by side. Job N waits for job N - width."""
    rig, node = await _graph(trial)
    async with rig.jobs:
        began = time.monotonic()
        layer: list[Job[None]] = []
        for first in range(0, trial.size, width):
            numbers = range(first, min(first + width, trial.size))
            tasks = [node.using(after=[job]) for job in layer] or [node] * width
            layer = await enqueue_many(
                [task.prepare(number) for task, number in zip(tasks, numbers, strict=False)]
            )
        enqueued = rate("enqueue_many", trial.size, time.monotonic() - began)
    drained = await rig.drain()
    places = {number: place for place, number in enumerate(rig.numbers)}
    early = [n for n in range(width, trial.size) if places[n] < places[n - width]]
    expect("jobs that ran before their prerequisites", len(early), 0)
    return [enqueued, drained]


async def diamond(trial: Trial) -> list[Figure]:
    """All wait for the first job, and the last waits for all."""
    rig, node = await _graph(trial)
    last = trial.size - 1
    async with rig.jobs:
        began = time.monotonic()
        after_first = node.using(after=[await enqueue(node, 0)])
        middle = await enqueue_many([after_first.prepare(number) for number in range(1, last)])
        await enqueue(node.using(after=middle), last)
        enqueued = rate("enqueue_many", trial.size, time.monotonic() - began)
    drained = await rig.drain()
    expect("the first and last to run", (rig.numbers[0], rig.numbers[-1]), (0, last))
    return [enqueued, drained]


async def _graph(trial: Trial) -> tuple[Rig, Task[..., Any]]:
    rig = Rig(trial)

    @rig.jobs.task(name="node")
    async def node(number: int) -> None:
        rig.ran(number)

    await rig.jobs.migrate()
    return rig, node
