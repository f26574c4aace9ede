import asyncio
import gc
import traceback
import weakref

import pytest

from aioqueue import Snooze, enqueue, events
from tests.support.waiting import reaches, until


class Large:
    pass


@pytest.fixture
def made():
    """The large locals that are alive, with no help from the garbage collector."""
    gc.disable()
    yield weakref.WeakSet()
    gc.enable()


@pytest.mark.parametrize("kind", ["plain", "thread", "chained", "group", "timeout", "snooze"])
async def test_a_settled_jobs_locals_are_freed(jobs, made, kind):
    def explode(error=ValueError):
        made.add(_large := Large())
        raise error(600)

    async def plain():
        explode()

    async def chained():
        try:
            explode()
        except ValueError as error:
            kept = error
        raise KeyError from kept

    async def group():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(plain())

    async def timeout():
        made.add(_large := Large())
        await asyncio.Event().wait()

    def thread():
        explode()

    def snooze():
        explode(Snooze)

    seen = []
    jobs.on(events.JobSettled)(seen.append)
    task = jobs.task(timeout=0.1 if kind == "timeout" else None)(locals()[kind])
    async with jobs.running():
        await enqueue(task)
        await until(lambda: seen)
        await until(lambda: not made, timeout=5)
    if kind != "snooze":
        text = "".join(traceback.format_exception(seen[0].error))
        assert ("in timeout" if kind == "timeout" else "in explode") in text


async def test_a_job_that_has_caught_the_same_error_runs_on(jobs):
    shared, caught, go_on = asyncio.Future(), asyncio.Event(), asyncio.Event()
    shared.set_exception(error := ValueError())

    @jobs.task
    async def survive() -> str:
        try:
            await shared
        except ValueError:
            caught.set()
        await go_on.wait()
        return "unharmed"

    @jobs.task
    async def fail():
        await caught.wait()
        raise error

    async with jobs.running():
        survivor = await enqueue(survive)
        await reaches(await enqueue(fail), "failed")
        await (await enqueue(jobs.task(lambda: None))).result(30)
        go_on.set()
        assert await survivor.result(30) == "unharmed"
