"""A graceful stop is cut short, or jobs outlast it."""

import signal

import httpx
import psutil
import pytest

from aioqueue import enqueue, enqueue_many
from tests.faults import pace
from tests.faults.app import (
    hang,
    hold_slot_for_ever,
    hold_slot_in_thread,
    hold_slot_once,
    spoil_stop,
    use_slot,
)
from tests.support.server import free_port
from tests.support.waiting import reaches, until

pytestmark = pytest.mark.usefixtures("client")

RUN = ("-m", "aioqueue", "run", "tests.faults.app:jobs")
PRUNER = (*RUN, "--roles", "dispatcher")
EMBEDDED = """
import asyncio, signal
from tests.faults.app import jobs

async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with jobs.running():
        await stop.wait()

"""
RUN_ONCE = "asyncio.run(main())"
PAUSE_LOOP = """
import time
from tests.faults.app import is_open

loop = asyncio.new_event_loop()
loop.run_until_complete(main())
while not is_open("gate"):
    time.sleep(0.02)
"""


async def begin_to_stop(site, job):
    """Returns the job's process, once its stop is on record."""
    await site.sees("started", job)
    process = psutil.Process(*site.pids("started", job))
    process.terminate()
    await until(lambda: site.value("SELECT bool_or(is_stopping) FROM aioqueue.processes"))
    return process


async def test_a_pruner_puts_back_the_jobs_of_a_process_killed_while_stopping(site):
    await site.worker(shutdown_timeout=600)
    job = await enqueue(hold_slot_once)
    (await begin_to_stop(site, job)).kill()
    await site.worker()

    await site.sees("started", job, times=2)
    info = await job.info()
    assert (info.attempts, info.errors) == (1, [])
    await until(lambda: site.value("SELECT count(*) = 0 FROM aioqueue.stopped_processes"))


async def test_so_does_a_parent(site):
    await site.worker(*RUN, "--processes", 1, shutdown_timeout=600, prune_after=300)
    job = await enqueue(hold_slot_once)
    (await begin_to_stop(site, job)).kill()

    await site.sees("started", job, times=2)
    info = await job.info()
    assert (info.attempts, info.errors) == (1, [])


async def test_a_child_that_crashes_while_stopping_uses_an_attempt(site):
    await site.worker(*RUN, "--processes", 1, shutdown_timeout=600)
    job = await enqueue(spoil_stop, "crash")
    await begin_to_stop(site, job)
    site.open()
    assert (await reaches(job, "failed")).errors[0].type == "ProcessExitError"


async def test_a_job_that_blocks_the_stop_uses_an_attempt(site):
    await site.worker(shutdown_timeout=600)
    job = await enqueue(spoil_stop, "block")
    process = await begin_to_stop(site, job)
    site.open()
    await until(lambda: site.value("SELECT NOT is_stopping FROM aioqueue.processes"))
    process.kill()
    await site.worker()
    assert (await reaches(job, "failed")).errors[0].type == "ProcessPrunedError"


@pytest.mark.parametrize(
    ("ending", "call"),
    [
        (RUN_ONCE, hold_slot_in_thread.prepare(heeds=False)),
        (PAUSE_LOOP, hold_slot_for_ever.prepare()),
        (PAUSE_LOOP + "loop.close()", hold_slot_for_ever.prepare()),
    ],
    ids=["thread", "loop left open", "loop closed"],
)
async def test_a_job_that_outlasts_the_stop_keeps_its_slot_while_it_can_run(site, ending, call):
    program = await site.worker("-c", EMBEDDED + ending, shutdown_timeout=0)
    [holder] = await enqueue_many([call])
    await site.sees("started", holder)
    waiter = await enqueue(use_slot)
    await site.worker(*PRUNER)

    program.send(signal.SIGTERM)
    await program.says("process stopped")
    await site.until_all_could_prune()
    assert [(await job.info()).state for job in (holder, waiter)] == ["claimed", "blocked"]

    site.open()
    assert await program.exit_code() == 0
    info = await holder.info()
    assert (info.state in ("ready", "blocked"), info.attempts, info.errors) == (True, 0, [])
    assert len(await site.process_ids()) == 1


async def test_hung_jobs_are_reported_and_use_their_attempt_despite_a_restart(site):
    port = free_port()
    worker = await site.worker(*RUN, "--concurrency", 2, "--http", port)
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:

        async def is_dead():
            return "hold every slot" in (await http.get("/live")).text

        hung = await enqueue_many([hang.prepare()] * 2)
        await worker.says("a job has run past its timeout")
        await until(is_dead)
        assert (await http.get("/live")).status_code == 503

    worker.send(signal.SIGTERM)
    assert await worker.exit_code() == 0
    await site.worker()
    for job in hung:
        info = await reaches(job, "failed", pace.PATIENCE)
        assert [error.type for error in info.errors] == ["JobTimeoutError"]


@pytest.mark.parametrize("options", [("--concurrency", 1), ("--max-jobs", 1)])
async def test_a_child_with_only_hung_jobs_is_replaced(site, options):
    await site.worker(*RUN, "--processes", 1, *options, prune_after=300)
    job = await enqueue(hang)

    assert (await reaches(job, "failed")).errors[0].type == "JobTimeoutError"
    assert not psutil.pid_exists(*site.pids("started", job))
    await site.runs_each_once(1)
