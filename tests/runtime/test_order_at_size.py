"""An urgent job does not wait for a backlog, wherever that is."""

import pytest

from aioqueue import AioQueue, Limit, Rate, Worker, enqueue, enqueue_many
from aioqueue._store import dispatching
from tests.support.turnstile import app_with_slots
from tests.support.waiting import reaches, until


@pytest.fixture
def jobs(dsn):
    return app_with_slots(dsn, 4)


@pytest.fixture
def declare(jobs, turnstile):
    async def work(label: str):
        await turnstile.enter(label[0])

    return lambda name="work", **options: jobs.task(work, name=name, **options)


async def dispatch(jobs, steps):
    """Takes the dispatcher's steps by hand, a hundred rows at a time."""
    after = None, None
    for _ in range(steps):
        step = await dispatching.dispatch(jobs.backend.client().database, 100, *after)
        after = step.after_queue, step.after_priority


@pytest.mark.parametrize(
    "gates",
    [
        {"limit": Limit(1)},
        {"rate": Rate(1, per=3600)},
        {"limit": Limit(1), "rate": Rate(1, per=3600)},
        {"limit": Limit(1), "fair": "{label}"},
    ],
    ids=["limit", "rate", "both", "fair"],
)
async def test_an_urgent_waiter_displaces_a_holder_that_has_not_started(
    jobs, declare, turnstile, gates
):
    plain, limited = declare("plain"), declare(**gates)
    async with jobs.running():
        await enqueue_many(plain.prepare("backlog") for _ in range(500))
        await turnstile.fills(4)
        holder = await enqueue(limited.using(priority=9), "holder")
        await reaches(holder, "ready")
        await reaches(await enqueue(limited.using(priority=-1), "urgent"), "ready")

        assert await turnstile.next_starts(4) == {"u": 1, "b": 3}
        assert (await holder.info()).attempts == 0


async def test_a_displaced_holder_runs_later_and_a_running_one_is_left_alone(
    jobs, declare, turnstile
):
    limited = declare(limit=Limit(2))
    async with jobs.running():
        await jobs.admin.pause("paused")
        running = await enqueue(limited.using(priority=9), "running")
        await turnstile.fills(1)
        holder = await enqueue(limited.using(priority=5, queue="paused"), "holder")
        await reaches(holder, "ready")
        await enqueue_many(limited.prepare("urgent") for _ in range(2))
        await turnstile.fills(2)
        assert (await running.info()).state == "claimed"

        turnstile.let_end(4)
        await jobs.admin.resume("paused")
        await holder.result(30)
    assert turnstile.starts == ["r", "u", "u", "h"]


async def test_a_holder_that_cannot_be_displaced_leaves_the_dispatcher_at_rest(
    jobs, db, declare, turnstile
):
    limited = declare(limit=Limit(1))
    async with jobs.running():
        await enqueue(limited.using(priority=9), "running")
        await turnstile.fills(1)
        await enqueue(limited, "urgent")
        await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.pending_admissions"))


@pytest.mark.parametrize("urgency", [{"queue": "urgent"}, {"priority": -1}], ids=str)
async def test_a_due_job_does_not_wait_for_a_backlog_that_fell_due_before(
    jobs, db, declare, urgency
):
    work = declare(queue="bulk").using(delay=0.5)
    async with jobs:
        await enqueue_many(work.prepare("backlog") for _ in range(3000))
        urgent = await enqueue(work.using(**urgency), "urgent")
        all_are_due = "SELECT bool_and(scheduled_at < now()) FROM aioqueue.job_states"
        await until(lambda: db.fetchval(all_are_due))
        await dispatch(jobs, steps=1)
        assert (await urgent.info()).state == "ready"
        assert await jobs.admin.count(state="ready") <= 300


@pytest.mark.parametrize("priority", [-1, 0])
async def test_a_limited_job_does_not_wait_for_visits_to_other_keys(jobs, declare, priority):
    work = declare(limit=Limit(1, key="{label}"))
    async with jobs:
        await enqueue_many(work.prepare(f"key {n}") for n in range(5000))
        urgent = await enqueue(work.using(priority=priority), "urgent")
        await dispatch(jobs, steps=1)
        assert (await urgent.info()).state == "ready"
        assert await jobs.admin.count(state="ready") <= 700


async def test_wide_limits_are_filled_in_bounded_steps_and_in_the_end_fully(jobs, db, declare):
    work = declare(limit=Limit(200, key="{label}"))
    async with jobs.running():
        await until(lambda: db.fetchval("SELECT size FROM aioqueue.gates"))
    async with jobs:
        await enqueue_many(work.prepare(f"key {n % 10}") for n in range(3000))
        await dispatch(jobs, steps=1)
        assert 0 < await jobs.admin.count(state="ready") <= 100
        await dispatch(jobs, steps=30)
        assert await jobs.admin.count(state="ready") == 2000


async def test_many_paused_queues_hide_no_job_and_let_none_through(jobs, declare, turnstile):
    work, paused = declare(), [f"queue {n}" for n in range(400)]
    async with jobs:
        for queue in paused:
            await jobs.admin.pause(queue)
        await enqueue_many(work.using(queue=queue).prepare("paused") for queue in paused * 3)
        await enqueue_many(work.using(queue=f"queue {n}!").prepare("open") for n in range(300))
    async with jobs.running():
        await turnstile.fills(4)
        assert await turnstile.next_starts(296) == {"o": 296}
        await jobs.admin.resume(paused[7])
        assert await turnstile.next_starts(3) == {"p": 3}
        assert await jobs.admin.count(state="ready") == 1197


async def test_many_priorities_run_in_order_behind_an_old_snapshot(dsn, db):
    jobs, ran = AioQueue(dsn, workers=[Worker(concurrency=1)]), []

    @jobs.task
    async def note(priority: int, number: int):
        ran.append((priority, number))

    calls = [(number * 37 % 60 - 30, number) for number in range(600)]
    async with db.transaction(isolation="repeatable_read"):
        await db.execute("SELECT FROM aioqueue.jobs")
        async with jobs.running():
            # A worker only keeps a separate place in the most urgent of those it has drained.
            for in_order in (600, 70):
                await enqueue_many(note.using(priority=call[0]).prepare(*call) for call in calls)
                await until(lambda: len(ran) == len(calls))
                assert ran[:in_order] == sorted(calls)[:in_order]
                assert sorted(ran) == sorted(calls)
                ran.clear()
