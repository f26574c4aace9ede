"""The passing of time in a sandbox, and workflows and task options in one."""

import os
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from freezegun import freeze_time

from aioqueue import (
    AioQueue,
    ConfigError,
    JobFailedError,
    Rate,
    Retry,
    Snooze,
    current_job,
    enqueue,
    enqueue_many,
    enqueue_sync,
    step,
)
from aioqueue.testing import sandbox

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def aioqueue_app():
    return AioQueue()


@pytest.fixture
def aioqueue_server(server):
    return server.dsn()


@pytest.fixture
def ran():
    return []


@pytest.fixture
def note(aioqueue_app, ran):
    @aioqueue_app.task
    async def note(name: str):
        ran.append(name)

    return note


@pytest.fixture
def approved(aioqueue_app):
    return aioqueue_app.signal("approved", str, keep=2 * DAY)


@pytest.fixture
def review(aioqueue_app, approved):
    @aioqueue_app.task
    async def review(number: int) -> str:
        try:
            name = await step.wait("approval", approved, number, timeout=3 * DAY)
        except TimeoutError:
            return "nobody"
        await step.sleep("cooling off", HOUR)
        return name

    return review


async def test_what_falls_due_runs_in_order(job_queue, note, ran):
    @job_queue.jobs.task(retry=Retry(wait=4 * HOUR))
    async def nap():
        await step.sleep("first", 2 * HOUR)
        await step.run("wake", note, "woke")
        if current_job().attempt == 1:
            raise OSError
        await step.sleep("second", 2 * HOUR)
        ran.append("done")

    job = await enqueue(nap)
    for hours in (9, 7, 3, 1):
        await enqueue(note.using(delay=hours * HOUR), str(hours))
    assert len(await job_queue.advance(0)) == 1
    assert await job_queue.advance(timedelta(minutes=55)) == []
    await job_queue.advance(timedelta(hours=7, minutes=5))
    assert ran == ["1", "woke", "3", "7", "done"]
    info = await job.info()
    assert 8 * HOUR <= info.finished_at - info.enqueued_at < 9 * HOUR
    await job_queue.assert_enqueued(note, "9")
    with pytest.raises(ConfigError, match="zero or more"):
        await job_queue.advance(-1)


async def test_a_run_leaves_a_wait_and_resumes_it_after_a_signal(job_queue, review, approved):
    job = await enqueue(review, 1)
    assert [info.state for info in await job_queue.run(delayed=True)] == ["suspended"]
    await job_queue.assert_enqueued(review, 1)
    with pytest.raises(AssertionError, match="suspended at the step 'approval'"):
        await job_queue.assert_nothing_enqueued()

    await approved.send(1, "ann")
    [info] = await job_queue.run()
    assert [each.name for each in info.steps if not each.saved_at] == ["cooling off"]
    await job_queue.run(delayed=True)
    assert await job.result(0) == "ann"


async def test_timeouts_and_kept_signals_run_out(job_queue, review, approved):
    for number in (1, 2):
        await approved.send(number, "ann")
    in_time = await enqueue(review.using(delay=DAY), 1)
    late = await enqueue(review.using(delay=3 * DAY), 2)
    await job_queue.advance(6 * DAY - HOUR)
    assert await in_time.result(0) == "ann"
    assert (await late.info()).state == "suspended"
    await job_queue.advance(HOUR)
    assert await late.result(0) == "nobody"


async def test_a_timeout_passes_on_the_way_to_a_delayed_job(job_queue, review, note):
    job = await enqueue(review, 1)
    await enqueue(note.using(delay=4 * DAY), "later")
    await job_queue.run(delayed=True)
    assert await job.result(0) == "nobody"


async def test_rates_cool_and_jobs_expire(job_queue, ran):
    @job_queue.jobs.task(rate=Rate(1, per=60), expires=330)
    async def call(number: int):
        ran.append(number)

    enqueued = await enqueue_many(call.prepare(number) for number in range(8))
    await job_queue.advance(240)
    assert ran == [0, 1, 2, 3, 4]
    await job_queue.advance(HOUR)
    assert [(await job.info()).state for job in enqueued[5:]] == ["finished", *["discarded"] * 2]


async def test_a_delayed_run_skips_rates_and_their_pauses(job_queue, ran):
    @job_queue.jobs.task(rate=Rate(1, per=HOUR))
    async def call(number: int):
        ran.append(number)
        if len(ran) == 1:
            raise Snooze(DAY, whole_rate=True)

    await enqueue_many(call.prepare(number) for number in range(3))
    await job_queue.advance(DAY - HOUR)
    assert ran == [0]
    await job_queue.run(delayed=True)
    assert sorted(ran) == [0, 0, 1, 2]


async def test_schedules_tick(aioqueue_app, aioqueue_server, note, ran):
    @aioqueue_app.task
    async def report(name: str):
        ran.append(f"{name} {current_job().tick.astimezone(UTC):%d %H:%M}")

    aioqueue_app.recurring("daily", "0 6 * * *", report.prepare("daily"), timezone="Europe/Paris")
    async with sandbox(aioqueue_app, aioqueue_server) as job_queue:
        with freeze_time(datetime(2031, 3, 29, tzinfo=UTC)):  # the clocks change that night
            await aioqueue_app.admin.schedule("often", 18 * HOUR, report.prepare("often"))
            await enqueue(note.using(delay=DAY), "delayed")
            for _ in range(3):
                await job_queue.advance(12 * HOUR)
            assert ran == [
                "daily 29 05:00", "often 29 18:00", "delayed", "daily 30 04:00", "often 30 12:00",
            ]  # fmt: skip

            await aioqueue_app.admin.unschedule("often")
            await enqueue(note.using(delay=2 * DAY), "no ticks")
            await job_queue.run(delayed=True)
            await job_queue.advance(DAY)
            assert ran[5:] == ["no ticks", "daily 02 04:00"]


async def test_a_chunk_waits_out_its_time_only_in_an_advance(job_queue, ran):
    @job_queue.jobs.chunked(size=3, within=HOUR)
    async def embed(texts: list[str]) -> list[int]:
        ran.append(texts)
        return [len(text) for text in texts]

    await enqueue(embed, "a")
    await enqueue(embed.using(delay=600), "b")
    await job_queue.advance(1800)
    assert ran == []
    await job_queue.advance(1800)
    assert ran == [["a", "b"]]
    for delayed in (False, True):
        job = await enqueue(embed, "four")
        await job_queue.run(delayed=delayed)
        assert await job.result(0) == 4


async def test_a_child_s_failure_is_its_parent_s_to_deal_with(job_queue):
    child = job_queue.jobs.task(lambda: 1 / 0)

    @job_queue.jobs.task
    async def parent(is_careful: bool):
        await step.gather("children", [child.prepare()], return_exceptions=is_careful)

    await enqueue(parent, True)
    assert [info.state for info in await job_queue.run()] == ["finished", "failed"]
    await enqueue(parent, False)
    with pytest.raises(JobFailedError, match="ZeroDivisionError"):
        await job_queue.advance(0)


async def test_a_graph_waits_for_its_slowest_job(job_queue, note, ran):
    first = await enqueue_many([note.prepare("now"), note.using(delay=DAY).prepare("tomorrow")])
    await enqueue(note.using(after=first), "last")
    await job_queue.run()
    await job_queue.assert_enqueued(note, "last")
    await job_queue.advance(DAY)
    assert ran == ["now", "tomorrow", "last"]


async def test_a_run_waits_for_the_second_look_at_a_prerequisite(job_queue, note, ran):
    first = await enqueue(note, "first")
    await enqueue(note.using(after=first), "second")
    db = await asyncpg.connect(job_queue.dsn)
    # As when the first job's settlement could not yet see the second.
    await db.execute("""
        CREATE FUNCTION put_off() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN NEW.due_at := clock_timestamp() + '0.3 seconds'; RETURN NEW; END $$;
        CREATE TRIGGER put_off BEFORE INSERT ON aioqueue.notices
        FOR EACH ROW EXECUTE FUNCTION put_off();
        DELETE FROM aioqueue.notices
    """)
    await db.close()
    await job_queue.run()
    assert ran == ["first", "second"]


tenant = ContextVar("tenant")
importable = AioQueue(context=[tenant])


@importable.task
async def record(pid: int = 0) -> tuple[str, int]:
    return tenant.get(""), pid


@importable.task(process=True, on_failure=record)
def parse() -> None:
    step.sleep_sync("rest", DAY)
    enqueue_sync(record, os.getpid())
    raise ValueError


async def test_a_child_process_with_context_and_a_failure_handler(aioqueue_server):
    async with sandbox(importable, aioqueue_server) as job_queue:
        token = tenant.set("acme")
        await enqueue(parse)
        tenant.reset(token)
        failed, enqueued, handler = await job_queue.advance(DAY, raise_failures=False)
    assert failed.errors[-1].type == "ValueError"
    assert handler.result == ["acme", 0]
    assert enqueued.result[0] == "acme"
    assert enqueued.result[1] not in (0, os.getpid())
