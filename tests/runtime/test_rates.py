import asyncio
import time
from collections import defaultdict

import pytest

from aioqueue import AioQueue, Limit, Rate, Retry, Worker, enqueue, enqueue_many
from aioqueue._store import dispatching
from tests.runtime.test_limits import Gauge, finish
from tests.support.waiting import Passes, reaches, until

IS_DISPATCHED = """
    SELECT NOT EXISTS (SELECT FROM aioqueue.pending_admissions)
       AND NOT EXISTS (SELECT FROM aioqueue.gates WHERE revisited_key IS NOT NULL)"""


def obeys(starts, size, period):
    return all(
        later - earlier >= period for earlier, later in zip(starts, starts[size:], strict=False)
    )


async def test_a_backlog_meets_returning_workers_at_the_rate(dsn):
    apps, starts = [AioQueue(dsn) for _ in range(2)], defaultdict(list)

    async def call(host: str):
        starts[host].append(time.monotonic())

    task, _ = [app.task(call, rate=Rate(4, per=0.2, key="{host}")) for app in apps]
    async with apps[0].running(["dispatcher"]):
        enqueued = await enqueue_many(task.prepare("ab"[n % 2]) for n in range(40))
        await reaches(enqueued[0], "ready")
        away_since = time.monotonic()
        await until(lambda: time.monotonic() - away_since > 0.6)  # periods that must not add up
        async with apps[0].running(["worker"]), apps[1].running():
            await finish(enqueued)
    assert [len(each) for each in starts.values()] == [20, 20]
    assert all(obeys(each, 4, 0.2) for each in starts.values())


async def test_a_large_rate_holds_for_each_of_many_keys(jobs):
    starts = defaultdict(list)

    @jobs.task(rate=Rate(120, per=0.5, key="{host}"))
    async def call(host: int):
        starts[host].append(time.monotonic())

    async with jobs.running():
        await finish(await enqueue_many(call.prepare(n % 8) for n in range(8 * 300)))
    assert [len(each) for each in starts.values()] == [300] * 8
    assert all(obeys(each, 120, 0.5) for each in starts.values())


async def test_many_keys_use_all_of_a_large_rate_within_one_period(jobs):
    task = jobs.task(lambda host: None, rate=Rate(250, per=3600, key="{host}"))
    async with jobs.running():
        enqueued = await enqueue_many(task.prepare(n % 12) for n in range(12 * 260))
        await finish(enqueued[: 12 * 250])
        assert await jobs.admin.count(state="blocked") == 12 * 10


async def test_the_rate_is_on_starts_not_on_running_jobs(jobs):
    started, release = [], asyncio.Event()

    @jobs.task(rate=Rate(1, per=0.05))
    async def linger():
        started.append(time.monotonic())
        await release.wait()

    async with jobs.running():
        await enqueue_many([linger.prepare()] * 5)
        await until(lambda: len(started) == 5)
        release.set()
    assert obeys(started, 1, 0.05)


async def test_retries_and_remote_jobs_count(jobs):
    starts = []

    @jobs.task(name="flaky", rate=Rate(2, per=0.1), retry=Retry(3, wait=0))
    async def flaky():
        starts.append(time.monotonic())
        raise OSError

    async with jobs.running():
        for job in await enqueue_many([jobs.remote("flaky").prepare()] * 4):
            await reaches(job, "failed")
    assert len(starts) == 12
    assert obeys(starts, 2, 0.1)


@pytest.mark.parametrize("limit", [None, Limit(1)])
async def test_a_throttled_key_delays_no_other_and_takes_no_slot(dsn, limit):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=1)])
    task = jobs.task(lambda host: None, rate=Rate(1, per=3600, key="{host}"), limit=limit)
    async with jobs.running():
        first, *throttled = await enqueue_many([task.prepare("busy")] * 20)
        await finish([first, await enqueue(task, "quiet")])
        assert {(await job.info()).state for job in throttled} == {"blocked"}


async def test_a_blocked_key_does_not_use_up_a_shared_rate(jobs):
    release = asyncio.Event()

    @jobs.task(rate=Rate(3, per=3600), limit=Limit(1, key="{account}"))
    async def sync(account: str):
        if account == "slow":
            await release.wait()

    async with jobs.running():
        await enqueue_many([sync.prepare("slow")] * 10)
        await reaches(await enqueue(sync, "quick"), "finished")
        release.set()


@pytest.mark.parametrize("limit_key", [None, "{n}"])
async def test_a_rate_and_a_limit_both_hold(jobs, db, limit_key):
    gauge, starts = Gauge(), []

    @jobs.task(rate=Rate(5, per=0.15), limit=Limit(2, key=limit_key))
    async def work(n: int):
        starts.append(time.monotonic())
        await gauge.hold(n if limit_key else "all", 0.02)

    async with jobs.running():
        await finish(await enqueue_many(work.prepare(n % 2) for n in range(25)))
        await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.semaphores"))
    assert max(gauge.peak.values()) == 2
    assert obeys(starts, 5, 0.15)


@pytest.mark.parametrize(
    "rate", [Rate(1000, per=86400), Rate(2, per=0.1), None, Rate(4, per=86400, group="new")]
)
async def test_a_changed_rate_reaches_a_key_that_is_used_up(dsn, rate):
    old, new = AioQueue(dsn), AioQueue(dsn)
    task = old.task(lambda: None, rate=Rate(2, per=86400))
    new.task(lambda: None, rate=rate)
    async with old:
        async with old.running():
            enqueued = await enqueue_many([task.prepare()] * 6)
            await finish(enqueued[:2])
        async with new.running():
            await finish(enqueued)


async def test_a_changed_rate_prevails_once_the_old_code_has_left(dsn, db):
    old, new = AioQueue(dsn), AioQueue(dsn, heartbeat_interval=0.2, prune_after=60)
    task = old.task(lambda: None, name="call", rate=Rate(1, per=86400))
    new.task(lambda: None, name="call")

    async with new.lifecycle.supervised(["worker", "dispatcher"]) as supervisor:
        async with old.running(["worker"]):
            first, *rest = await enqueue_many([task.prepare()] * 5)
            await finish([first])
            await dispatching.reconcile_gates(supervisor.process.client.database)
            await until(lambda: db.fetchval(IS_DISPATCHED))
            assert {(await job.info()).state for job in rest} == {"blocked"}
        await finish([new.job(job.id) for job in rest])


async def test_a_large_rate_lets_all_of_its_jobs_run_at_once(dsn):
    jobs, started = AioQueue(dsn, workers=[Worker(concurrency=500)]), []
    release = asyncio.Event()

    @jobs.task(rate=Rate(350, per=3600))
    async def linger():
        started.append(time.monotonic())
        await release.wait()

    async with jobs.running():
        enqueued = await enqueue_many([linger.prepare()] * 351)
        await until(lambda: len(started) == 350)
        release.set()
        await finish(enqueued[:350])
        assert (await enqueued[350].info()).state == "blocked"


async def test_a_slot_is_handed_on_through_the_rate_without_a_poll(dsn, monkeypatch):
    jobs = AioQueue(dsn, dispatch_interval=3600, listen=False)
    dispatches = Passes(monkeypatch, dispatching, "dispatch")

    @jobs.task(limit=Limit(1, key="{key}"), rate=Rate(1000, per=3600))
    async def call(key: int):
        await dispatches.next()  # outlasts the wake-up that its start gives the dispatcher

    async with jobs.running():
        await finish(await enqueue_many([call.prepare(1)] * 4))


@pytest.mark.parametrize("policies", [("block", "discard"), ("discard", "block")])
async def test_a_backlog_outlives_a_change_in_the_order_of_its_gates(dsn, db, policies):
    async def call(): ...

    old, new = AioQueue(dsn), AioQueue(dsn)
    task, _ = [
        app.task(call, rate=Rate(3, per=0.05), limit=Limit(1, on_conflict=policy))
        for app, policy in zip((old, new), policies, strict=True)
    ]

    async with old.running(["dispatcher"]):
        async with db.transaction():
            await enqueue_many([task.prepare()] * 10, conn=db)
            # As retries are, so that either kind of limit has a backlog.
            await db.execute("UPDATE aioqueue.blocked_executions SET may_drop = false")
        await until(lambda: db.fetchval(IS_DISPATCHED))
    async with new.running():
        await finish([new.job(job_id) for job_id in range(1, 11)])
