import asyncio
import contextvars
import logging
import signal
import threading

import pytest
import structlog

from aioqueue import AioQueue, JobStateError, Worker, current_job, enqueue, enqueue_many
from aioqueue._runtime.worker import cursor
from tests.support.waiting import reaches, until


async def order_of(dsn, queues, calls, paused=()):
    """The order in which one slot runs `calls`, each a (queue, priority)."""
    jobs = AioQueue(dsn, workers=[Worker(queues, concurrency=1)])
    ran = []

    @jobs.task
    async def record(n: int):
        ran.append(n)

    async with jobs:
        await enqueue_many(
            record.using(queue=queue, priority=priority).prepare(n)
            for n, (queue, priority) in enumerate(calls)
        )
        for queue in paused:
            await jobs.admin.pause(queue)
        async with jobs.lifecycle.supervised(["worker"]) as supervisor:
            await supervisor.drain.wait()
    return ran


@pytest.mark.parametrize(
    ("queues", "paused", "expected"),
    [
        (["*"], [], [4, 1, 2, 3, 0]),
        (["urgent", "*"], [], [3, 0, 4, 1, 2]),
        (["mail_*"], [], [4, 1]),
        (["mailxb", "mail_a"], [], [2, 1]),
        (["*"], ["mail_a"], [4, 2, 3, 0]),
        (["urgent", "mail*"], ["urgent", "mail_b"], [1, 2]),
    ],
)
async def test_queue_list_then_priority_then_id(dsn, queues, paused, expected):
    calls = [("urgent", 9), ("mail_a", 0), ("mailxb", 0), ("urgent", 0), ("mail_b", -1)]
    assert await order_of(dsn, queues, calls, paused) == expected


@pytest.mark.parametrize(("queues", "paused"), [(["q*"], []), (["*"], ["backlog"])])
async def test_order_holds_across_many_queues_behind_a_backlog(dsn, queues, paused):
    wanted = [(f"q{n * 7 % 40}", n % 9) for n in range(120)]
    ran = await order_of(dsn, queues, [*wanted, *[("backlog", -1)] * 2000], paused)
    assert ran == sorted(range(120), key=lambda n: (n % 9, n))


async def test_a_long_list_of_queues_is_served_in_its_order(dsn):
    calls = [(f"q{n}", 0) for n in range(0, 1000, 50)]
    assert await order_of(dsn, [f"q{n}" for n in reversed(range(1000))], calls) == list(
        reversed(range(20))
    )


async def test_more_urgent_work_is_seen_at_the_next_claim(dsn):
    jobs = AioQueue(dsn, workers=[Worker(["urgent", "*"], concurrency=1)])
    ran = []

    @jobs.task
    async def step(name: str):
        ran.append(name)
        if name == "20":
            await enqueue(step.using(priority=-1), "priority")
            await enqueue(step.using(queue="urgent"), "queue")

    async with jobs.running():
        await (await enqueue_many(step.prepare(str(n)) for n in range(22)))[-1].result(30)
    assert ran[-4:] == ["20", "queue", "priority", "21"]


async def test_a_late_commit_with_a_lower_id_is_found(jobs, db):
    @jobs.task
    async def nothing(): ...

    async with jobs.running():
        async with db.transaction():
            late = await enqueue(nothing.using(conn=db))
            await (await enqueue(nothing)).result(30)
        await reaches(late, "finished")


async def test_a_backlog_ends_with_a_look_for_what_it_passed_over(dsn, db, monkeypatch):
    monkeypatch.setattr(cursor, "_SWEEP_SPACING", 10**6)
    jobs = AioQueue(dsn, workers=[Worker(concurrency=1, polling_interval=3600)], listen=False)
    transaction = db.transaction()

    @jobs.task(name="step")
    async def step(commits: bool = False):
        if commits:
            await transaction.commit()

    async with jobs:
        await transaction.start()
        late = jobs.job(await db.fetchval("SELECT aioqueue.enqueue('step')"))
        *_, last = await enqueue_many(step.prepare(number == 9) for number in range(10))
        async with jobs.running(["worker"]):
            await reaches(last, "finished")
            await reaches(late, "finished")


async def test_a_thousand_jobs_run_at_once_on_a_few_connections(dsn, db):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=1000)], pool_size=3)
    started, release = [], asyncio.Event()

    @jobs.task
    async def hold():
        started.append(current_job().id)
        await release.wait()

    async with jobs.running():
        enqueued = await enqueue_many([hold.prepare()] * 1200)
        await until(lambda: len(started) == 1000)
        [stats] = await jobs.admin.stats()
        assert (stats.claimed, stats.ready) == (1000, 200)
        sessions = """
            SELECT count(*) <= 4 FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'aioqueue'"""
        await until(lambda: db.fetchval(sessions))
        release.set()
        await asyncio.gather(*(job.result(30) for job in enqueued))
    assert sorted(started) == [job.id for job in enqueued]


async def test_competing_workers_run_each_job_once(dsn):
    apps, ran = [AioQueue(dsn, listen=listen) for listen in (True, True, False)], []

    async def record(n: int):
        ran.append(n)

    task, *_ = [app.task(record) for app in apps]
    async with apps[0].running(), apps[1].running(), apps[2].running():
        await enqueue_many(task.prepare(n) for n in range(5000))
        await until(lambda: len(ran) >= 5000)
    assert sorted(ran) == list(range(5000))


async def test_plain_functions_run_in_threads_side_by_side(dsn):
    jobs = AioQueue(dsn, workers=[Worker(concurrency=60)])
    everyone = threading.Barrier(60)

    @jobs.task
    def meet() -> int:
        everyone.wait(30)
        return current_job().id

    async with jobs.running():
        for job in await enqueue_many([meet.prepare()] * 60):
            assert await job.result(30) == job.id


async def test_a_job_starts_from_a_clean_context_with_its_log_fields(jobs):
    secret = contextvars.ContextVar("secret", default="unset")

    @jobs.task(queue="q")
    async def look() -> dict:
        seen = {"secret": secret.get(), **structlog.contextvars.get_contextvars()}
        secret.set("from a job")
        structlog.contextvars.bind_contextvars(leak=True)
        return seen

    secret.set("from the host")
    async with jobs.running():
        for _ in range(2):
            job = await enqueue(look)
            fields = {"job_id": job.id, "task": look.name, "queue": "q", "attempt": 1}
            assert await job.result(30) == {"secret": "unset", **fields}
    with pytest.raises(JobStateError):
        current_job()


@pytest.mark.parametrize("listen", [True, False])
async def test_listening_replaces_polling_and_polling_replaces_listening(dsn, listen):
    interval = 600 if listen else 0.05
    consumer = AioQueue(
        dsn, listen=listen, workers=[Worker(polling_interval=interval)], dispatch_interval=interval
    )
    producer = AioQueue(dsn, listen=listen)
    consumer.task(lambda: "done", name="work")
    async with consumer.running(), producer:
        for options in ({}, {}, {"delay": 0.2}):
            job = await enqueue(producer.remote("work").using(**options))
            assert await job.result(20) == "done"
        info = await job.info()
    assert info.started_at >= info.scheduled_at


async def test_due_jobs_move_in_batches_and_never_early(dsn, db):
    jobs = AioQueue(dsn, dispatch_batch_size=7, dispatch_interval=600)
    task = jobs.task(lambda: None)
    async with jobs.running():
        distant = await enqueue(task.using(delay=3600))
        for job in await enqueue_many(task.using(delay=n % 5 / 10).prepare() for n in range(100)):
            await job.result(20)
        assert (await distant.info()).state == "scheduled"
    assert (
        await db.fetchval(
            "SELECT count(*) FROM aioqueue.job_states WHERE started_at >= scheduled_at"
        )
        == 100
    )


async def test_an_idle_process_writes_nothing_but_its_heartbeat(dsn, db):
    jobs = AioQueue(
        dsn, workers=[Worker(polling_interval=0.01)], heartbeat_interval=0.1, prune_after=10
    )
    await db.execute("""
        CREATE TABLE writes (relation text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO public.writes VALUES (TG_TABLE_NAME); RETURN NULL; END $$""")
    for [table] in await db.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'aioqueue'"):
        await db.execute(
            f"CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON aioqueue.{table} "
            "FOR EACH ROW EXECUTE FUNCTION note()"
        )
    async with jobs.running():
        await until(lambda: db.fetchval("SELECT count(*) FROM aioqueue.processes"))
        await db.execute("DELETE FROM writes")  # those of registering
        await until(lambda: db.fetchval("SELECT count(*) > 10 FROM writes"))
    written = "SELECT array_agg(DISTINCT relation) FROM writes"
    assert await db.fetchval(written) == ["processes"]


async def test_an_embedded_queue_is_a_guest(jobs):
    def host_state():
        handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
        return handlers, list(logging.root.handlers), structlog.is_configured()

    before, tasks = host_state(), asyncio.all_tasks()
    with pytest.raises(KeyError):  # not wrapped in a group
        async with jobs, jobs.running():
            await (await enqueue(jobs.task(lambda: 1))).result(30)
            assert host_state() == before
            raise KeyError
    await until(lambda: len(asyncio.all_tasks() - tasks) == 0)
