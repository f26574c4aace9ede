"""PostgreSQL goes away and comes back."""

import asyncio
import signal
import time

import httpx
import pytest

from aioqueue import EnqueueError, enqueue
from tests.faults import pace
from tests.faults.app import echo, hold, hold_slot, use_slot
from tests.support.server import free_port
from tests.support.waiting import until


@pytest.mark.parametrize(
    ("mode", "seconds"),
    [("fast", 0), ("immediate", 0), ("immediate", pace.LONGER_THAN_ANY_THRESHOLD)],
    ids=["restart", "crash", "long outage"],
)
async def test_every_role_resumes_and_outcomes_wait(own_server, own_site, timed, mode, seconds):
    site = own_site
    async with site.client() as jobs:
        for _ in range(2):
            await site.worker(**pace.SHORT_STALL)
        ending, lasting = await enqueue(hold_slot, "first"), await enqueue(hold, "second")
        await site.sees("started", ending)
        await site.sees("started", lasting)
        blocked = await enqueue(use_slot)
        await jobs.admin.schedule("tick", 0.5, echo.prepare())
        processes = await site.process_ids()

        await asyncio.to_thread(own_server.stop, mode)
        site.open("first")
        await site.sees("ended", ending)
        await asyncio.sleep(seconds)
        await asyncio.to_thread(own_server.start)

        back_at = await site.value("SELECT now()")
        with timed("the server is back until the outcome is written and its slot refilled"):
            await site.ran_each_once([ending, blocked])
        await site.ran_each_once([await enqueue(echo.using(delay=0.05))])
        ticks = "SELECT count(*) FROM aioqueue.recurring_executions WHERE run_at > $1"
        await until(lambda: site.value(ticks, back_at))
        await site.until_all_could_prune()
        site.open("second")
        await site.ran_each_once([lasting])
        assert await site.process_ids() == processes


async def test_a_web_app_starts_without_its_database_and_outlives_it(own_server, own_site, timed):
    site, port = own_site, free_port()
    own_server.stop()
    web = site.launch("-m", "uvicorn", "tests.faults.web:app", "--port", port)
    await web.says("Uvicorn running")
    assert "waiting for the database" in web.output

    async with httpx.AsyncClient(
        base_url=f"http://127.0.0.1:{port}", timeout=pace.PATIENCE, trust_env=False
    ) as http:

        async def health_is(*, ready):
            health = (await http.get("/health")).json()
            assert health["live"]
            return health["ready"] == ready

        assert await health_is(ready=False)
        await asyncio.to_thread(own_server.start)
        await until(lambda: health_is(ready=True))

        await asyncio.to_thread(own_server.stop, "immediate")
        await until(lambda: health_is(ready=False))
        with timed("enqueue fails while the server is down"):
            refusal = await http.post("/echo")
        assert refusal.status_code == 503
        assert "The job was not stored. Cannot reach PostgreSQL" in refusal.text

        await asyncio.to_thread(own_server.start)
        job_id = (await http.post("/echo")).json()
        assert await until(lambda: site.noted("started")) == [[job_id]]


async def test_a_worker_waits_for_its_database_and_says_so(own_server, own_site, timed):
    own_server.stop()
    worker = own_site.launch()
    await worker.says("waiting for the database")

    await asyncio.to_thread(own_server.start)
    async with own_site.client():
        with timed("the server starts until jobs run"):
            await own_site.runs_each_once()


async def test_a_worker_can_be_stopped_during_an_outage(site, client, proxy, timed):
    worker = await site.worker(dsn=proxy.dsn(site.database))
    job = await enqueue(hold)
    await site.sees("started", job)

    proxy.unplug()
    worker.send(signal.SIGTERM)
    with timed("SIGTERM until exit, with a job running and the server silent"):
        assert await worker.exit_code(pace.PATIENCE) == 0
    assert "another process will recover" in worker.output


async def test_every_enqueue_fails_in_bounded_time_when_the_server_is_silent(site, proxy, timed):
    async def seconds_to_fail(delay):
        await asyncio.sleep(delay)
        began = time.monotonic()
        with pytest.raises(EnqueueError, match=r"stored\. .*PostgreSQL"):
            await enqueue(echo)
        return time.monotonic() - began

    async with site.client(proxy.dsn(site.database)):
        await enqueue(echo)
        proxy.unplug()
        with timed("10,000 calls of enqueue have failed, with the server silent"):
            waits = await asyncio.gather(*(seconds_to_fail(n / 20_000) for n in range(10_000)))
        assert max(waits) < 4 * pace.DATABASE_TIMEOUT

        proxy.restore()
        assert await enqueue(echo)


async def test_a_restart_does_not_undo_the_wait_for_a_dead_process(own_server, own_site, timed):
    site = own_site
    async with site.client():
        victim = await site.worker(settings={})
        job = await enqueue(hold)
        await site.sees("started", job)
        await site.worker(settings={})
        silence = "SELECT extract(epoch FROM max(silent_for)) FROM aioqueue.processes"

        counts = set()

        async def is_counted():
            counts.add(await site.value(silence))
            return max(counts) > 7.5

        with timed("kill -9 until a restart"):
            victim.send(signal.SIGKILL)
            await until(is_counted)
        assert len(counts) > 4  # more than one a heartbeat, or each restart would lose that much
        await asyncio.to_thread(own_server.stop)
        await asyncio.to_thread(own_server.start)
        with timed("that restart until the job runs again"):
            back_at = await site.value("SELECT now()")
            await site.sees("started", job, times=2)

        [error] = (await job.info()).errors
        prune_after = await site.value("SELECT prune_after FROM aioqueue.processes")
        assert error.at < back_at + prune_after
