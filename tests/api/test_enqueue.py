import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from aioqueue import AioQueue, EnqueueError, NotConnectedError, enqueue, enqueue_many, enqueue_sync


@pytest.fixture
def note(jobs):
    @jobs.task(queue="notes", priority=3)
    async def note(text: str = ""): ...

    return note


async def test_a_job_is_committed_with_its_options(jobs, note, db):
    moment = datetime.now(UTC) + timedelta(hours=1)
    async with jobs:
        plain = await enqueue(note, "a")
        assert (
            await db.fetchval("SELECT state FROM aioqueue.job_states WHERE id = $1", plain.id)
            == "ready"
        )
        moved = await (await enqueue(note.using(queue="b", priority=-1, at=moment))).info()
        delayed = await (await enqueue(note.using(delay=timedelta(minutes=1)))).info()
        overdue = await (await enqueue(note.using(at=moment - timedelta(days=1)))).info()

    assert (moved.state, moved.queue, moved.priority, moved.scheduled_at) == (
        "scheduled",
        "b",
        -1,
        moment,
    )
    assert (delayed.queue, delayed.priority) == ("notes", 3)
    assert delayed.scheduled_at - delayed.enqueued_at == timedelta(minutes=1)
    assert overdue.state == "ready"


async def test_concurrent_calls_share_commits_and_each_gets_its_own_job(jobs, note, db):
    async with jobs:
        enqueued = await asyncio.gather(*(enqueue(note, str(n)) for n in range(500)))
    stored = dict(await db.fetch("SELECT id, arguments ->> 'text' FROM aioqueue.jobs"))
    assert [stored[job.id] for job in enqueued] == [str(n) for n in range(500)]
    assert await db.fetchval("SELECT count(DISTINCT xmin::text) FROM aioqueue.jobs") < 5


async def test_one_callers_bad_job_or_cancellation_spares_the_others(jobs, note, db):
    await db.execute("ALTER TABLE aioqueue.jobs ADD CHECK (arguments::text NOT LIKE '%poison%')")
    async with jobs:
        calls = [asyncio.create_task(enqueue(note, text)) for text in ("a", "poison", "gone", "b")]
        await asyncio.sleep(0)
        calls[2].cancel()
        first, poisoned, _, last = await asyncio.gather(*calls, return_exceptions=True)
    assert isinstance(poisoned, EnqueueError)
    assert {row["id"] for row in await db.fetch("SELECT id FROM aioqueue.jobs")} == {
        first.id,
        last.id,
    }


async def test_enqueue_many_keeps_the_order_of_any_mix(jobs, note):
    other = jobs.remote("other")
    calls = [note.prepare("a"), other.using(delay=9).prepare(n=1), note.using(priority=0).prepare()]
    async with jobs:
        infos = [await job.info() for job in await enqueue_many(iter(calls))]
        assert await enqueue_many([]) == []
    assert [(info.task, info.state, info.priority) for info in infos] == [
        (note.name, "ready", 3),
        ("other", "scheduled", 0),
        (note.name, "ready", 0),
    ]


async def test_enqueue_many_is_all_or_nothing(jobs, note, db):
    await db.execute("ALTER TABLE aioqueue.jobs ADD CHECK (arguments::text NOT LIKE '%poison%')")
    async with jobs:
        with pytest.raises(EnqueueError):
            await enqueue_many([note.prepare()] * 5000 + [note.prepare("poison")])
    assert await db.fetchval("SELECT count(*) FROM aioqueue.jobs") == 0


async def test_a_large_payload_arrives_whole(jobs):
    @jobs.task
    async def measure(text: str) -> int:
        return len(text)

    async with jobs.running():
        assert await (await enqueue(measure, "x" * 4_000_000)).result(30) == 4_000_000


async def test_misuse_is_explained(jobs, note):
    with pytest.raises(NotConnectedError, match="async with jobs"):
        await enqueue(note)
    with pytest.raises(EnqueueError, match=r"@jobs\.task"):
        await enqueue(print)
    with pytest.raises(EnqueueError, match="prepare"):
        await enqueue_many([note])
    with pytest.raises(EnqueueError, match="one app"):
        await enqueue_many([note.prepare(), AioQueue().remote("x").prepare()])
    with pytest.raises(EnqueueError, match="At most"):
        await enqueue_many([note.prepare("x" * 2**20)] * 257)
    with pytest.raises(EnqueueError, match="conn must be"):
        await enqueue(note.using(conn=object()))


async def test_no_text_runs_over_into_the_next_job(jobs):
    @jobs.task
    async def echo(text: str) -> str:
        return text

    texts = [chr(code) * 2 for code in range(128)] + [""]
    async with jobs.running():
        enqueued = await enqueue_many(echo.prepare(text) for text in texts)
        assert [await job.result(30) for job in enqueued] == texts
    with pytest.raises(EnqueueError, match="printable"):
        echo.using(queue="one\x1ftwo")


async def test_a_large_submission_gets_more_time(dsn, db):
    await db.execute("""
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep(2.5); RETURN NULL; END';
        CREATE TRIGGER dawdle AFTER INSERT ON aioqueue.jobs EXECUTE FUNCTION dawdle()""")
    async with AioQueue(dsn, database_timeout=4) as jobs:
        await enqueue_many([jobs.remote("note").prepare(text="x" * 3 * 2**20)] * 10)
    assert await db.fetchval("SELECT count(*) FROM aioqueue.jobs") == 10


async def test_a_thread_s_enqueue_goes_around_a_loop_that_waits_for_it(jobs, note, db):
    async with jobs:
        with ThreadPoolExecutor() as threads:
            job = threads.submit(enqueue_sync, note).result(30)
    await asyncio.to_thread(jobs.backend.close_background)
    assert await db.fetchval("SELECT array_agg(id) FROM aioqueue.jobs") == [job.id]
