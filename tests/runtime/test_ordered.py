"""`Limit(1, ordered=True)`: a key's jobs run strictly in the order of their ids."""

import asyncio
import random
from collections import defaultdict

import pytest

from aioqueue import (
    AioQueue,
    ConfigError,
    Limit,
    Rate,
    Retry,
    Snooze,
    current_job,
    enqueue,
    enqueue_many,
)
from tests.support.waiting import reaches, until

IN_ORDER = Limit(1, key="{key}", ordered=True)


@pytest.fixture
def starts():
    return defaultdict(list)


@pytest.fixture
def declare(starts):
    """Its job does what `first` says on its first start, and succeeds on any other."""

    async def apply(key: str, number: int, first: str = ""):
        starts[key].append(number)
        if starts[key].count(number) > 1:
            return
        if first == "hang":
            await asyncio.Event().wait()
        if first:
            raise {
                "retry": OSError(),
                "retry later": KeyError(),
                "snooze": Snooze(0.01),
                "snooze long": Snooze(3600),
                "fail": ValueError(),
            }[first]

    rules = [Retry(wait=0, on=OSError), Retry(wait=3600, on=KeyError)]
    return lambda app, **options: app.task(
        apply, name="apply", limit=IN_ORDER, retry=rules, **options
    )


async def finish(enqueued):
    await asyncio.gather(*(job.result(30) for job in enqueued))


@pytest.mark.parametrize(
    "options",
    [{}, {"rate": Rate(20, per=0.02)}, {"fair": "{key}"}],
    ids=["alone", "with a rate", "fair"],
)
async def test_order_holds_through_retries_snoozes_delays_and_priorities(
    dsn, declare, starts, options
):
    apps, dice = [AioQueue(dsn), AioQueue(dsn)], random.Random(1)
    apply, _ = (declare(app, **options) for app in apps)
    enqueued, expected = [], defaultdict(list)
    async with apps[0].running(), apps[1].running():
        for number in range(150):
            key, first = dice.choice("abcde"), dice.choice(["", "", "retry", "snooze"])
            task = apply.using(priority=dice.randint(-2, 2), delay=dice.choice([None, None, 0.05]))
            enqueued.append(await enqueue(task, key, number, first))
            expected[key] += [number] * (2 if first else 1)
        await finish(enqueued)
    assert starts == expected


@pytest.mark.parametrize("wait", ["retry later", "snooze long", "delay"])
@pytest.mark.parametrize("end", ["run_now", "cancel"])
async def test_a_job_that_waits_keeps_its_key(jobs, declare, starts, wait, end):
    apply = declare(jobs)
    async with jobs.running():
        first = apply.using(delay=3600).prepare("k", 1) if wait == "delay" else None
        head, follower = await enqueue_many(
            [first or apply.prepare("k", 1, wait), apply.using(priority=-9).prepare("k", 2)]
        )
        await reaches(head, "scheduled")
        await finish([await enqueue(apply, "other", 1)])
        assert (await follower.info()).state == "blocked"

        before = list(starts["k"])
        assert await getattr(jobs.admin, end)(head.id) == 1
        await finish([follower])
    assert starts["k"] == before + ([1, 2] if end == "run_now" else [2])


async def test_a_job_that_fails_for_good_lets_the_next_go(jobs, declare, starts):
    apply = declare(jobs)
    async with jobs.running():
        failing, second, third, fourth = await enqueue_many(
            apply.prepare("k", number, first)
            for number, first in enumerate(["fail", "", "snooze long", ""], 1)
        )
        await finish([second])
        await reaches(third, "scheduled")
        assert await jobs.admin.retry(failing.id) == 1
        await jobs.admin.run_now(third.id)
        await finish([failing, fourth])
    assert starts["k"] == [1, 2, 3, 3, 1, 4]


async def test_a_job_that_a_stop_puts_back_is_still_first(dsn, declare, starts):
    jobs = AioQueue(dsn, shutdown_timeout=0)
    apply = declare(jobs)
    async with jobs.running():
        await enqueue(apply.using(priority=5), "k", 1, "hang")
        last = await enqueue(apply, "k", 2)
        await until(lambda: starts["k"])
    async with jobs.running():
        await finish([last])
    assert starts["k"] == [1, 1, 2]


async def test_an_ordered_job_leaves_nothing_behind(jobs, db, declare):
    apply = declare(jobs)
    async with jobs.running():
        await finish(await enqueue_many(apply.prepare("k", n, "snooze") for n in range(3)))
    for table in ("slots", "semaphores", "blocked_executions"):
        assert await db.fetchval(f"SELECT count(*) FROM aioqueue.{table}") == 0


async def test_tasks_of_a_group_share_one_order(jobs):
    ran = []

    async def note():
        ran.append(current_job().id)

    limit = Limit(1, group="log", ordered=True)
    tasks = [jobs.task(note, name=name, queue=name, limit=limit) for name in ("z", "a")]
    async with jobs.running():
        await finish(await enqueue_many(tasks[n % 3 % 2].prepare() for n in range(30)))
    assert len(ran) == 30
    assert ran == sorted(ran)


@pytest.mark.parametrize(
    "terms", [{"size": 2}, {"on_conflict": "discard"}, {"ordered": "no"}, {"ordered": "{key}"}]
)
def test_terms_that_cannot_keep_an_order_are_refused(terms):
    with pytest.raises(ConfigError, match="ordered"):
        Limit(**{"size": 1, "ordered": True} | terms)
