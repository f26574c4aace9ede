"""Tasks with `process=True`: what a second child gains, and what a job costs beside a bare pool."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

from aioqueue import AioQueue, Task, Worker, enqueue_many
from benchmarks.checks import expect_rows, in_state, until_none
from benchmarks.database import connected, settle
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import rate

CHILDREN = 2
ROUNDS = 1_000_000

jobs = AioQueue(workers=[Worker(concurrency=100)])


def nothing(number: int) -> None:
    pass


def compute(number: int) -> int:
    return sum(each * each % 7 for each in range(ROUNDS))


nothing_task = jobs.task(nothing, process=True)
compute_task = jobs.task(compute, process=True)


async def cpu_bound(trial: Trial) -> list[Figure]:
    one = await _drain(trial, compute_task, 1, "one child")
    two = await _drain(trial, compute_task, CHILDREN, "two children")
    return [one, two, Figure("two children", 100 * two.value / one.value, "% of one")]


async def no_op(trial: Trial) -> list[Figure]:
    """The pool is given every call at once, and stores nothing."""
    queue = await _drain(trial, nothing_task, CHILDREN, "drain")
    with ProcessPoolExecutor(CHILDREN, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compute, range(4 * CHILDREN)))
        began = time.monotonic()
        results = list(pool.map(nothing, range(trial.size)))
        bare = rate("ProcessPoolExecutor", trial.size, time.monotonic() - began)
    expect("results", len(results), trial.size)
    return [queue, bare, Figure("drain", 100 * queue.value / bare.value, "% of the pool")]


async def _drain(trial: Trial, task: Task[[int], object], children: int, label: str) -> Figure:
    """The clock starts once the children are warm, and the jobs wait in a paused queue."""
    jobs.configure(dsn=trial.dsn, task_processes=children)
    await jobs.migrate()
    queue = f"timed-{children}"
    async with jobs.running(), connected(trial.direct_dsn) as database:
        warming = await enqueue_many([task.prepare(number) for number in range(4 * children)])
        await asyncio.gather(*(job.result() for job in warming))
        await jobs.admin.pause(queue)
        *_, last = await enqueue_many(map(task.using(queue=queue).prepare, range(trial.size)))
        await settle(database)
        began = time.monotonic()
        await jobs.admin.resume(queue)
        await last.result()
        ended = await until_none(database, trial.system.unsettled)
        rows = f"{in_state('finished')} AND queue = '{queue}'"
        await expect_rows(database, "finished jobs", rows, trial.size)
    return rate(label, trial.size, ended - began)
