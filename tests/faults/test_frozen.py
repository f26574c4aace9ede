"""A process, or a whole machine, stands still and later carries on."""

import asyncio
import signal
from contextlib import asynccontextmanager, contextmanager, suppress

import psutil
import pytest

from aioqueue import JobFailedError, enqueue, enqueue_many
from tests.faults import pace
from tests.faults.app import echo, hold, hold_slot
from tests.support.waiting import reaches, until


@contextmanager
def frozen(*pids):
    processes = [psutil.Process(pid) for pid in pids]
    for process in processes:
        process.suspend()
    children = [child for process in processes for child in process.children(recursive=True)]
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for process in [*children, *processes]:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@asynccontextmanager
async def frozen_in_mid_claim(worker, db):
    """Freezes the worker once it has sent a claim, which then takes the jobs enqueued inside."""
    async with db.transaction():
        await db.execute("LOCK aioqueue.pauses")  # which each claim reads first
        waiting = "SELECT true FROM pg_locks WHERE NOT granted AND relation = $1::text::regclass"
        await until(lambda: db.fetchval(waiting, "aioqueue.pauses"))
        worker.send(signal.SIGSTOP)
        yield


async def test_a_stale_owner_settles_nothing_stops_its_jobs_and_rejoins(site, client, timed):
    stale = await site.worker(**pace.SHORT_STALL)
    finishing, lasting = await enqueue(hold, "first"), await enqueue(hold_slot, "second")
    await site.sees("started", finishing)
    await site.sees("started", lasting)
    heir = await site.worker(**pace.SHORT_STALL)
    stale_id, heir_id = await site.process_ids()

    stale.send(signal.SIGSTOP)
    with timed("SIGSTOP until the jobs run elsewhere"):
        await site.sees("started", finishing, times=2)
        await site.sees("started", lasting, times=2)
    site.open(f"first-{stale.pid}")  # only the stale run ends, and at once
    stale.send(signal.SIGCONT)
    with timed("SIGCONT until it has stopped its jobs and rejoined"):
        await site.sees("interrupted", lasting)
        await until(lambda: stale.output.count("process started") == 2)

    assert site.pids("ended", finishing) + site.pids("interrupted", finishing) == [stale.pid]
    assert site.pids("interrupted", lasting) == [stale.pid]
    assert stale_id not in await site.process_ids()
    for job, gate in ((finishing, "first"), (lasting, "second")):
        info = await job.info()
        assert (info.state, info.process_id, info.attempts) == ("claimed", heir_id, 2)
        site.open(gate)
        assert await job.result(pace.PATIENCE) == heir.pid

    heir.send(signal.SIGTERM)
    await heir.exit_code()
    await site.runs_each_once()


async def test_a_claim_whose_answer_has_waited_out_a_freeze_starts_nothing(site, client, db):
    stale = await site.worker(stall_timeout=pace.PRUNE_AFTER, database_timeout=600)
    async with frozen_in_mid_claim(stale, db):
        job = await enqueue(echo)
    await reaches(job, "claimed")
    await site.worker()
    with pytest.raises(JobFailedError, match="ProcessPrunedError"):
        await job.result(pace.PATIENCE)

    stale.send(signal.SIGCONT)
    await until(lambda: stale.output.count("process started") == 2)
    assert site.pids("started", job) == []


async def test_a_machine_that_sleeps_with_its_database_prunes_nobody(own_server, own_site, timed):
    site = own_site
    async with site.client():
        workers = [await site.worker(**pace.SHORT_STALL) for _ in range(2)]
        job = await enqueue(hold)
        await site.sees("started", job)
        await site.until_all_could_prune()
        processes = await site.process_ids()
        owner = site.pids("started", job)[0]
        [other] = [each.pid for each in workers if each.pid != owner]
        postmaster = int((own_server.cluster.data / "postmaster.pid").read_text().split()[0])

        with frozen(owner):
            with frozen(other, postmaster):
                await asyncio.sleep(pace.LONGER_THAN_ANY_THRESHOLD)
            # The owner wakes last, so the other has its chance to find it overdue.
            woke_at = await site.value("SELECT now()")
            beats = "SELECT count(*) FROM aioqueue.processes WHERE last_heartbeat_at > $1"
            await until(lambda: site.value(beats, woke_at))
        with timed("waking until jobs run"):
            await site.runs_each_once()

        await site.until_all_could_prune()
        site.open()
        await site.ran_each_once([job])
        assert await site.process_ids() == processes


@pytest.mark.skipif(not psutil.LINUX, reason="needs the server's tcp_user_timeout")
async def test_a_worker_frozen_in_mid_answer_does_not_keep_its_locks(site, client, db, timed):
    """The server cannot commit a claim until it has sent the jobs, and nobody reads them."""
    victim = await site.worker(concurrency=200)

    async with frozen_in_mid_claim(victim, db):
        # Any larger, and their arguments would be read after the claim's commit.
        large = await enqueue_many([echo.prepare("x" * 99_000)] * 100, conn=db)
    writing = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'ClientWrite'
    """
    await until(lambda: db.fetchval(writing))

    await site.worker()
    with timed("freezing in mid-answer until the jobs run elsewhere"):
        await until(lambda: all(site.pids("started", job) for job in large), timeout=60)
