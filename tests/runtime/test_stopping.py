import asyncio
import signal
import threading

import httpx
import pytest

from aioqueue import AioQueue, current_job, enqueue
from tests.support.server import free_port
from tests.support.waiting import reaches, until


async def test_a_stop_waits_for_running_jobs_and_claims_no_more(jobs):
    @jobs.task
    async def wind_up():
        started.set()
        await until(lambda: current_job().stopping)
        late.append(await enqueue(wind_up))

    started, late = asyncio.Event(), []
    async with jobs:
        async with jobs.running():
            job = await enqueue(wind_up)
            await until(started.is_set)
            assert len(await jobs.admin.processes()) == 1
        assert [(await each.info()).state for each in (job, *late)] == ["finished", "ready"]
        assert await jobs.admin.processes() == []


async def test_unfinished_jobs_clean_up_and_go_back_without_using_an_attempt(dsn):
    jobs = AioQueue(dsn, shutdown_timeout=0)
    steps, release = [], threading.Event()

    @jobs.task
    async def slow():
        try:
            steps.append("started")
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            steps.append("cleaned up")

    @jobs.task
    def stubborn():
        steps.append("started")
        release.wait(60)

    async with jobs:
        async with jobs.running():
            enqueued = [await enqueue(slow), await enqueue(stubborn)]
            await until(lambda: len(steps) == 2)
        assert [(await job.info()).state for job in enqueued] == ["ready", "claimed"]
        release.set()
        infos = [await reaches(job, "ready") for job in enqueued]
    assert steps[-1] == "cleaned up"
    assert [(info.state, info.attempts, info.errors) for info in infos] == [("ready", 0, [])] * 2


WEB_APP = """
import asyncio
from fastapi import FastAPI
from aioqueue import AioQueue, enqueue, enqueue_sync

jobs = AioQueue(shutdown_timeout=0.2)
app = FastAPI(lifespan=jobs.lifespan)

@jobs.task
async def nap(seconds: int):
    await asyncio.sleep(seconds)

@app.post("/async")
async def from_the_loop(seconds: int):
    return (await enqueue(nap, seconds)).id

@app.post("/sync")
def from_a_thread(seconds: int):
    return enqueue_sync(nap, seconds).id
"""


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
async def test_under_uvicorn(jobs, dsn, launch, tmp_path, stop):
    (tmp_path / "web.py").write_text(WEB_APP)
    port = free_port()
    web = launch(
        "-m", "uvicorn", "web:app", "--port", port, cwd=tmp_path, env={"AIOQUEUE_DSN": dsn}
    )
    await web.says("Uvicorn running")
    async with jobs, httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as client:
        quick = jobs.job((await client.post("/sync?seconds=0")).json())
        slow = jobs.job((await client.post("/async?seconds=600")).json())
        await reaches(quick, "finished")
        await reaches(slow, "claimed")

        web.send(stop)
        await web.exit_code()

        assert (await slow.info()).state == "ready"
        assert await jobs.admin.processes() == []
    assert "Application shutdown complete" in web.output
    assert "Traceback" not in web.output
