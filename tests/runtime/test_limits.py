import asyncio
from collections import Counter, defaultdict

import pytest

from aioqueue import AioQueue, Limit, Retry, Worker, current_job, enqueue, enqueue_many
from tests.support.waiting import reaches, until


class Gauge:
    def __init__(self):
        self.now, self.peak = Counter(), Counter()

    async def hold(self, key, seconds=0.002):
        self.now[key] += 1
        self.peak[key] = max(self.peak[key], self.now[key])
        await asyncio.sleep(seconds)
        self.now[key] -= 1


@pytest.fixture
def doors():
    return defaultdict(asyncio.Event)


@pytest.fixture
def visit(jobs, doors):
    """A job that holds its key's one slot until its door opens."""

    @jobs.task(limit=Limit(1, key="{key}"), retry=Retry(2, wait=3600, on=OSError))
    async def visit(key: str, door: str = "", error: str = ""):
        if door:
            await doors[door].wait()
        if error:
            raise {"retry": OSError, "fail": ValueError}[error]

    return visit


async def finish(enqueued):
    await asyncio.gather(*(job.result(60) for job in enqueued))


async def test_a_limit_holds_per_key_across_workers_and_tasks_of_a_group(dsn, db):
    apps, gauge = [AioQueue(dsn) for _ in range(3)], Gauge()

    async def work(account: int, note: str = ""):
        await gauge.hold(account, 0.02)

    for app in apps:
        app.task(work, name="a", limit=Limit(2, key="{account}", group="g"))
        app.task(work, name="b", limit=Limit(2, key=lambda account: account, group="g"))
    async with apps[0].running(), apps[1].running(), apps[2].running():
        await finish(
            await enqueue_many(apps[0].tasks["ab"[n % 2]].prepare(n % 5) for n in range(150))
        )
    assert gauge.peak == dict.fromkeys(range(5), 2)
    assert await db.fetchval("SELECT count(*) FROM aioqueue.semaphores") == 0


async def test_waiters_are_released_by_priority_then_id(jobs, visit, doors):
    async with jobs.running():
        await reaches(await enqueue(visit, "k", "first"), "claimed")
        waiters = await enqueue_many(visit.using(priority=p).prepare("k") for p in (5, 1, 5, 0, 1))
        doors["first"].set()
        await finish(waiters)
        starts = [(await job.info()).started_at for job in waiters]
    assert sorted(range(5), key=starts.__getitem__) == [3, 1, 4, 0, 2]


@pytest.mark.parametrize("way_out", ["success", "fail", "retry", "cancel"])
async def test_every_way_out_of_running_frees_the_slot(jobs, visit, doors, way_out):
    async with jobs.running():
        holder = await enqueue(visit, "k", "door", way_out if way_out in ("fail", "retry") else "")
        waiter = await enqueue(visit, "k")
        await reaches(holder, "claimed")
        assert (await waiter.info()).state == "blocked"
        await holder.cancel() if way_out == "cancel" else doors["door"].set()
        await reaches(waiter, "finished")


@pytest.mark.parametrize("action", ["discard", "cancel"])
async def test_a_holder_in_a_paused_queue_keeps_its_slot_until_removed(jobs, visit, action):
    async with jobs.running():
        await jobs.admin.pause("paused")
        holder = await enqueue(visit.using(queue="paused"), "k")
        await reaches(holder, "ready")
        unwanted, waiter = await enqueue(visit, "k"), await enqueue(visit, "k")
        await finish([await enqueue(visit, "other")])
        assert (await waiter.info()).state == "blocked"

        assert await getattr(jobs.admin, action)([holder.id, unwanted.id]) == 2
        await reaches(waiter, "finished")


async def test_a_delayed_job_holds_no_slot_and_competes_when_due(jobs, visit, doors):
    async with jobs.running():
        delayed = await enqueue(visit.using(delay=3600), "k")
        await reaches(await enqueue(visit, "k", "door"), "claimed")
        await jobs.admin.run_now(delayed.id)
        await reaches(delayed, "blocked")
        doors["door"].set()
        await reaches(delayed, "finished")


async def test_conflicts_are_discarded_but_a_retry_never_is(jobs, doors):
    @jobs.task(limit=Limit(1, on_conflict="discard"), retry=Retry(2, wait=3600))
    async def sole(name: str):
        await doors[name].wait()
        assert name != "flaky" or current_job().attempt == 2

    async with jobs.running():
        flaky, dropped = await enqueue_many([sole.prepare("flaky"), sole.prepare("dropped")])
        await reaches(dropped, "discarded")
        doors["flaky"].set()
        await reaches(flaky, "scheduled")
        await reaches(await enqueue(sole, "holder"), "claimed")
        await jobs.admin.run_now(flaky.id)
        await reaches(await enqueue(sole, "dropped"), "discarded")
        assert (await flaky.info()).state == "blocked"
        doors["holder"].set()
        await reaches(flaky, "finished")


async def test_the_holder_finishes_while_a_waiters_enqueue_is_uncommitted(jobs, visit, doors, db):
    async with jobs.running():
        holder = await enqueue(visit, "k", "door")
        await reaches(holder, "claimed")
        async with db.transaction():
            waiter = await enqueue(visit.using(conn=db), "k")
            doors["door"].set()
            await reaches(holder, "finished")
        await reaches(waiter, "finished")


WORKER = """
import asyncio, os
from aioqueue import AioQueue, Limit
jobs = AioQueue()

@jobs.task(name="exclusive", limit=Limit(1, key="{key}"))
async def exclusive(key: int):
    os.mkdir(f"key{key}")  # fails if another process holds the key
    await asyncio.sleep(0.001)
    os.rmdir(f"key{key}")
"""


@pytest.fixture
async def exclusive(jobs, dsn, launch, tmp_path):
    """A limited task that two other processes run."""
    (tmp_path / "worker.py").write_text(WORKER)
    workers = [
        launch("-m", "aioqueue", "run", "worker:jobs", "--dsn", dsn, cwd=tmp_path) for _ in range(2)
    ]
    for worker in workers:
        await worker.says("process started")
    return jobs.task(lambda key: None, name="exclusive", limit=Limit(1, key="{key}"))


async def test_twenty_open_transactions_use_a_new_key_at_once(jobs, exclusive, connect):
    connections = [await connect() for _ in range(20)]
    async with jobs:
        for connection in connections:
            await connection.execute("BEGIN")
        enqueued = await asyncio.gather(
            *(enqueue(exclusive.using(conn=each), 1) for each in connections)
        )
        await asyncio.gather(*(connection.execute("COMMIT") for connection in connections))
        await finish(enqueued)


async def test_bulk_enqueues_in_opposite_orders_never_deadlock(jobs, exclusive, connect, db):
    async def produce(keys):
        connection, enqueued = await connect(), []
        for _ in range(10):
            async with connection.transaction():
                for half in (keys[:25], keys[25:]):
                    enqueued += await enqueue_many(map(exclusive.prepare, half), connection)
        return enqueued

    async with jobs:
        for enqueued in await asyncio.gather(
            *(produce(range(50)[::step]) for step in (1, -1, 1, -1))
        ):
            await finish(enqueued)
    # A session reports its statistics when it ends.
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    await db.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")
    assert (
        await db.fetchval(
            "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
        )
        == 0
    )


async def test_other_keys_flow_past_400_000_blocked_jobs(jobs, exclusive, db):
    async with jobs:
        await jobs.admin.pause("paused")
        await reaches(await enqueue(exclusive.using(queue="paused"), 0), "ready")
        for _ in range(8):
            await enqueue_many([exclusive.prepare(0)] * 50_000)
        await finish(await enqueue_many(exclusive.prepare(1 + n % 10) for n in range(300)))
    assert await db.fetchval("SELECT count(*) FROM aioqueue.blocked_executions") == 400_000


@pytest.mark.parametrize(
    ("before", "after", "peak"),
    [
        (Limit(1), Limit(4), 4),
        (Limit(10), Limit(2), 2),
        (Limit(1), None, 12),
        (None, Limit(3), 3),
        (Limit(1), Limit(1, key="{n}"), 12),
    ],
)
async def test_a_changed_limit_takes_effect_on_the_backlog(dsn, before, after, peak):
    old, new, dispatcher = (
        AioQueue(dsn),
        AioQueue(dsn, workers=[Worker(concurrency=12)]),
        AioQueue(dsn),
    )
    running, seen, release = set(), [], asyncio.Event()

    async def work(n: int):
        running.add(n)
        seen.append(len(running))
        await release.wait()
        await asyncio.sleep(0.005)
        running.remove(n)

    task = old.task(work, limit=before)
    new.task(work, limit=after)
    async with old, dispatcher.running(["dispatcher"]):  # which has no task code
        enqueued = await enqueue_many(task.prepare(n) for n in range(30))
        await reaches(enqueued[0], "ready")
        async with new.running(["worker"]):
            await until(lambda: len(running) >= peak)
            release.set()
            await finish(enqueued)
        assert {(await job.info()).attempts for job in enqueued} == {1}
    assert max(seen) == peak


@pytest.mark.parametrize("key", ["x" * 10_000, "nul\x00;' \"}", "é/%"])
async def test_any_text_can_be_a_key(jobs, visit, key):
    async with jobs.running():
        await reaches(await enqueue(visit, key), "finished")


async def test_a_key_that_keeps_changing_fails_the_job(jobs):
    numbers = iter(range(1000))
    task = jobs.task(lambda: None, limit=Limit(1, key=lambda: next(numbers)))
    async with jobs.running():
        assert "differs" in (await reaches(await enqueue(task), "failed")).errors[0].message
