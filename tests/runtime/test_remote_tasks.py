"""Claims pass over the jobs of tasks that their worker does not have."""

import pytest

from aioqueue import AioQueue, JobFailedError, enqueue, enqueue_many


@pytest.fixture
def jobs(dsn):
    return AioQueue(dsn, heartbeat_interval=0.5, unknown_task_timeout=0.2)


@pytest.fixture
def own(jobs):
    @jobs.task
    async def own() -> None: ...

    return own


async def test_a_backlog_of_remote_jobs_is_passed_over_untouched(jobs, db, own):
    remote = jobs.remote("billing.charge")
    async with jobs.running():
        await enqueue_many(remote.using(priority=-(n % 2)).prepare(n=n) for n in range(2000))
        versions = "SELECT array_agg(DISTINCT xmin::text) FROM aioqueue.ready_executions"
        before = await db.fetchval(versions)
        for _ in range(3):
            await (await enqueue(own)).result(30)
        assert await jobs.admin.count(state="ready") == 2000
        assert await db.fetchval(versions) == before


@pytest.mark.parametrize("named", ["before the start", "after it"])
async def test_a_remote_job_waits_for_its_owner_while_an_unknown_one_fails(
    jobs, dsn, db, own, named
):
    if named == "before the start":
        jobs.remote("billing.charge")
    async with jobs.running():
        job = await enqueue(jobs.remote("billing.charge"), order_id=7)
        unknown = jobs.job(await db.fetchval("SELECT aioqueue.enqueue('misspelled')"))
        with pytest.raises(JobFailedError, match="UnknownTaskError"):
            await unknown.result(30)
        assert (await job.info()).state == "ready"

        billing = AioQueue(dsn)

        @billing.task(name="billing.charge")
        async def charge(order_id: int) -> int:
            return order_id

        async with billing.running():
            assert await job.result(30) == 7
        assert (await job.info()).attempts == 1
