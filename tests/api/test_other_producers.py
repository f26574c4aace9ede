"""Jobs from other programs, and from code of another version."""

import asyncio
from uuid import UUID, uuid4

import asyncpg
import pytest
from pydantic import SecretStr

from aioqueue import (
    AioQueue,
    EnqueueError,
    Limit,
    ProcessPrunedError,
    Retry,
    Unique,
    Worker,
    current_job,
    enqueue,
    enqueue_many,
    enqueue_sync,
)
from aioqueue.events import JobTaskUnknown
from tests.runtime.test_limits import Gauge, finish
from tests.support.claims import orphan_ready_jobs
from tests.support.waiting import reaches, until


async def test_remote_and_sql_jobs_obey_the_tasks_limit_retries_and_types(jobs, dsn, db):
    gauge, order, web = Gauge(), uuid4(), AioQueue(dsn)

    @jobs.task(name="billing.charge", limit=Limit(1, key="{order}"), retry=Retry(2, wait=0))
    async def charge(order: UUID, raw: bytes = b"\xff"):
        await gauge.hold((order, raw))
        assert current_job().attempt == 2

    async with jobs.running(), web:
        remote = web.remote("billing.charge", queue="billing")
        enqueued = await enqueue_many([remote.prepare(order=order, raw=b"\xff")] * 10)
        in_sql = """
            SELECT aioqueue.enqueue('billing.charge', jsonb_build_object('order', $1::uuid))
            FROM generate_series(1, 10)"""
        enqueued += [web.job(row[0]) for row in await db.fetch(in_sql, order)]
        await finish(enqueued)
    assert gauge.peak == {(order, b"\xff"): 1}


@pytest.mark.parametrize("arguments", ['{"n": "5"}', "{}", '{"n": 1, "old": 2}'])
async def test_stored_arguments_that_do_not_fit_fail_that_job_clearly(jobs, db, arguments):
    @jobs.task(name="count", retry=Retry(wait=0))
    async def count(n: int): ...

    async with jobs.running():
        job = jobs.job(await db.fetchval("SELECT aioqueue.enqueue('count', $1::json)", arguments))
        [error] = (await reaches(job, "failed")).errors
    assert error.type == "ArgumentError"
    assert ("old: " if "old" in arguments else "n: ") in error.message


async def test_the_sql_function_in_a_trigger_and_its_options(jobs, db):
    await db.execute("""
        CREATE TABLE users (id int);
        CREATE FUNCTION welcome() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN
            PERFORM aioqueue.enqueue('welcome', to_jsonb(NEW), unique_key => NEW.id::text);
            RETURN NULL;
        END $$;
        CREATE TRIGGER welcome AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION welcome();
        INSERT INTO users VALUES (7), (7);
        SELECT aioqueue.enqueue('tidy', '{}', 'low', 4, scheduled_at => now() + '1 day');
        SELECT aioqueue.enqueue('plain', '{"a": 1}')""")
    async with jobs:
        assert (await enqueue(jobs.remote("welcome", unique="7"), id=7)).duplicate
        found = [
            (i.task, i.state, i.queue, i.priority, i.arguments) for i in await jobs.admin.list()
        ]
    assert found == [
        ("plain", "ready", "default", 0, {"a": 1}),
        ("tidy", "scheduled", "low", 4, {}),
        ("welcome", "ready", "default", 0, {"id": 7}),
    ]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("''", "task must"),
        ("'t', '[1]'", "JSON object"),
        ("'t', json_build_object('a', -1e5000)", "4,000 digits"),
        ("'t', queue => 'a*'", "queue must"),
        ("'t', scheduled_at => 'infinity'", "finite"),
        ("'t', json_build_object('a', repeat('x', 5000000))", "4 MiB"),
        ("""'t', '{"a":' || repeat('[', 70) || repeat(']', 70) || '}'""", "64 deep"),
    ],
)
async def test_the_sql_function_refuses_bad_input(db, call, cause):
    with pytest.raises(asyncpg.InvalidParameterValueError, match=cause):
        await db.execute(f"SELECT aioqueue.enqueue({call})")


def test_a_remote_task_refuses_what_it_cannot_send():
    remote = AioQueue().remote("elsewhere")
    with pytest.raises(EnqueueError, match="by name"):
        remote.prepare(1)
    for value in (object(), [SecretStr("x")], float("nan")):
        with pytest.raises(EnqueueError, match="argument 'value'"):
            remote.prepare(value=value)


async def test_enqueue_sync_from_a_thread_task_but_not_from_the_loop(jobs):
    child = jobs.task(lambda n: n + 1, name="child")
    parent = jobs.task(lambda: enqueue_sync(child, 1).id, name="parent")
    async with jobs.running():
        assert await jobs.job(await (await enqueue(parent)).result(30)).result(30) == 2
        with pytest.raises(EnqueueError, match="await enqueue"):
            enqueue_sync(child, 1)


SCRIPT = """
import os
from concurrent.futures import ThreadPoolExecutor
from aioqueue import AioQueue, enqueue_sync

task = AioQueue().remote("work")
list(ThreadPoolExecutor(8).map(lambda n: enqueue_sync(task, n=n), range(20)))
child = os.fork()
enqueue_sync(task, n=20)
if child:
    assert os.wait()[1] == 0
    enqueue_sync(task, n=21)
"""


async def test_enqueue_sync_from_a_script_its_threads_and_its_fork(dsn, db, launch):
    script = launch("-W", "ignore::DeprecationWarning", "-c", SCRIPT, env={"AIOQUEUE_DSN": dsn})
    assert (await script.exit_code(), script.output) == (0, "")
    ready = "SELECT (arguments ->> 'n')::int FROM aioqueue.job_states WHERE state = 'ready'"
    assert sorted(row[0] for row in await db.fetch(ready)) == [*range(21), 20, 21]


async def test_an_unknown_task_waits_for_a_worker_that_knows_it(dsn):
    old, new = (
        AioQueue(dsn, workers=[Worker(concurrency=1)]),
        AioQueue(dsn, heartbeat_interval=0.1, prune_after=30),
    )
    known = old.task(lambda: None, name="known")
    novel = new.task(lambda: current_job().attempt, name="novel")
    async with old.running(), new:
        waiting = await enqueue_many([novel.prepare()] * 20)
        await (await enqueue(known)).result(30)
        assert {(await job.info()).state for job in waiting} == {"ready"}
        async with new.running():
            assert await asyncio.gather(*(job.result(30) for job in waiting)) == [1] * 20


async def test_an_unknown_task_fails_visibly_in_the_end(dsn, db):
    jobs = AioQueue(dsn, unknown_task_timeout=0.3)
    elsewhere = jobs.remote("elsewhere")
    async with jobs.running():
        awaited = await enqueue(elsewhere)
        info = await reaches(
            jobs.job(await db.fetchval("SELECT aioqueue.enqueue('typo')")), "failed"
        )
        assert (await awaited.info()).state == "ready"
    assert info.errors[0].type == "UnknownTaskError"
    assert "'typo'" in info.errors[0].message
    assert (info.finished_at - info.enqueued_at).total_seconds() >= 0.3


async def test_a_job_whose_task_was_renamed_by_hand_waits_for_its_new_worker(dsn, db):
    old, new = AioQueue(dsn), AioQueue(dsn)
    task = old.task(lambda: "old", name="old")
    new.task(lambda: current_job().attempt, name="new")
    async with old:
        renamed, other = await enqueue_many([task.prepare()] * 2)
        await db.execute("UPDATE aioqueue.jobs SET task = 'new' WHERE id = $1", renamed.id)
        async with old.running():
            assert await other.result(30) == "old"
            await reaches(renamed, "ready")
            async with new.running():
                assert await new.job(renamed.id).result(30) == 1


async def test_failing_unknown_jobs_goes_around_one_that_an_open_debounce_holds(dsn, db):
    producer, worker = AioQueue(dsn), AioQueue(dsn, unknown_task_timeout=0.3)
    task = producer.task(lambda n: None, unique=Unique("{n}", replace=True))
    async with producer:
        _, other = await enqueue_many([task.prepare(1), task.prepare(2)])
        async with db.transaction():
            await enqueue(task.using(conn=db), 1)
            async with worker.running():
                await reaches(other, "failed")


async def test_the_wait_for_a_task_starts_again_after_a_worker_has_known_it(dsn, db):
    owner = AioQueue(dsn, heartbeat_interval=0.1, prune_after=30)
    owner.task(lambda: None, name="work")
    async with owner.running():
        # As a process does that has looked just before the owner registered.
        await db.execute("INSERT INTO aioqueue.unknown_tasks (task) VALUES ('work')")
        await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.unknown_tasks"))


async def test_a_crash_seen_by_a_process_without_the_code_still_meets_the_retry_rule(jobs, dsn, db):
    task = jobs.task(lambda: current_job().attempt, retry=Retry(2, wait=0, on=ProcessPrunedError))
    async with jobs:
        job = await enqueue(task)
        await orphan_ready_jobs(db)
        stranger, reports = AioQueue(dsn), []
        stranger.on(JobTaskUnknown)(reports.append)
        async with stranger.running(["dispatcher"]):
            await until(lambda: reports)
        assert (await job.info()).state == "ready"
        async with jobs.running():
            assert await job.result(30) == 2
            assert [error.type for error in (await job.info()).errors] == ["ProcessPrunedError"]


async def test_a_backlog_outlasts_the_timeout_while_a_worker_knows_its_task(dsn):
    stranger, owner = AioQueue(dsn, unknown_task_timeout=0.2), AioQueue(dsn)

    @owner.task
    async def slow():
        await asyncio.sleep(0.1)

    async with owner.running(), stranger.running():
        enqueued = await enqueue_many([slow.prepare()] * 300)
        await finish(enqueued)
        assert {(await job.info()).attempts for job in enqueued} == {1}
