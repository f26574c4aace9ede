"""A connection drops around a commit, so that its client cannot know what happened."""

import asyncio

import pytest

from aioqueue import enqueue, enqueue_batch, enqueue_many
from tests.faults import pace
from tests.faults.app import echo, hold_slot, use_slot
from tests.support.proxy import CLAIM, as_element
from tests.support.waiting import until

MOMENTS = ["before", "after", "late"]


async def enqueue_one():
    return [await enqueue(echo, "marked")]


async def enqueue_unique():
    return [await enqueue(echo.using(unique=True), "marked")]


async def enqueue_together():
    return await asyncio.gather(*(enqueue(echo, "marked") for _ in range(20)))


async def enqueue_in_bulk():
    return await enqueue_many(echo.prepare("marked") for _ in range(20))


async def enqueue_as_batch():
    return (await enqueue_batch([echo.prepare("marked")], on_finish=echo.prepare())).jobs


async def let_through(trap):
    trap.release.set()
    if trap.when == "late":
        await asyncio.wait_for(trap.answered.wait(), pace.PATIENCE)


@pytest.mark.parametrize("when", MOMENTS)
async def test_enqueue_makes_exactly_the_jobs_that_it_returns(site, proxy, timed, when):
    returned = []
    async with site.client(proxy.dsn(site.database)):
        for way in enqueue_one, enqueue_unique, enqueue_together, enqueue_in_bulk, enqueue_as_batch:
            trap = proxy.cut(when, b"marked")
            with timed(way.__name__):
                returned += await way()
            assert trap.sprung.is_set()
            await let_through(trap)

    stored = await site.value("SELECT array_agg(id ORDER BY id) FROM aioqueue.jobs")
    assert stored == [job.id for job in returned]
    assert not any(job.duplicate for job in returned)
    assert await site.value("SELECT count(*) FROM aioqueue.batches") == 1


async def test_a_job_whose_claim_was_never_heard_of_runs_once(site, client, proxy, timed):
    await site.worker(dsn=proxy.dsn(site.database))
    trap = proxy.cut("after", b"never heard of")
    site.open("never heard of")

    with timed("a claim's answer is lost until the job has run"):
        job = await enqueue(hold_slot, "never heard of")
        await site.ran_each_once([job, await enqueue(use_slot)])

    assert trap.sprung.is_set()
    assert (await job.info()).attempts == 1


@pytest.mark.parametrize("when", ["before", "late"])
async def test_a_claim_that_is_lost_or_arrives_late_strands_nothing(
    site, client, proxy, timed, when
):
    # It claims only when told to, which leaves the job below to the late claim.
    await site.worker(dsn=proxy.dsn(site.database), polling_interval=3600)
    trap = proxy.cut(when, CLAIM)
    await site.runs_each_once()
    assert trap.sprung.is_set()

    job = client.job(await site.value("SELECT aioqueue.enqueue('tests.faults.app.echo')"))
    await let_through(trap)
    if when == "before":
        await site.runs_each_once()
    with timed("until the job has run"):
        await site.ran_each_once([job])
    assert (await job.info()).attempts == 1


@pytest.mark.parametrize("when", MOMENTS)
async def test_a_job_is_settled_once(site, client, proxy, timed, when):
    worker = await site.worker(dsn=proxy.dsn(site.database))
    batch = await enqueue_batch([hold_slot.prepare()], on_finish=echo.prepare())
    [job] = batch.jobs
    await site.sees("started", job)
    next_holder, waiter = await enqueue(hold_slot, "second"), await enqueue(use_slot)

    trap = proxy.cut(when, as_element(str(worker.pid).encode()))  # the job's result
    site.open()
    with timed("a settlement is cut until the slot's next holder runs"):
        await site.sees("started", next_holder)
    assert trap.sprung.is_set()
    await let_through(trap)

    assert await job.result() == worker.pid
    assert (await waiter.info()).state == "blocked"  # the slot was not freed twice
    assert (await batch.info()).succeeded == 1
    assert await until(lambda: client.admin.count(task=echo.name, state="finished")) == 1
    site.open("second")
    await site.ran_each_once([job, next_holder, waiter])
    assert await client.admin.count(task=echo.name) == 1
