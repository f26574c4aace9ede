"""Who starts next on an eight-slot worker, alone or through a gate that the keys share."""

import asyncio
from collections import Counter

import pytest

from aioqueue import Fair, Limit, Rate, Retry, enqueue, enqueue_many
from tests.store.sessions import claim, database_of, register, settle
from tests.support.waiting import reaches, until

GATES = {
    "no gate": {},
    "limit": {"limit": Limit(8, group="shared")},
    "wide limit": {"limit": Limit(500, group="shared")},
    "rate": {"rate": Rate(20, per=0.05, group="shared")},
    "wide rate": {"rate": Rate(100_000, per=60, group="shared")},
    "both": {"limit": Limit(8, group="shared"), "rate": Rate(20, per=0.05, group="shared")},
}
through_each_gate = pytest.mark.parametrize("gates", GATES.values(), ids=GATES)


def backlog(task, size, *tenants):
    return enqueue_many(task.prepare(tenant) for tenant in tenants for _ in range(size))


async def arrive(db, calls):
    """Returns once the dispatcher has seen them, so that no count depends on how soon it does."""
    await enqueue_many(calls)
    await until(lambda: db.fetchval("SELECT count(*) = 0 FROM aioqueue.pending_admissions"))


@through_each_gate
@pytest.mark.parametrize(("keys", "each"), [(1, 2000), (30, 100), (3000, 2)])
async def test_a_new_key_starts_within_50_starts(jobs, db, declare, turnstile, gates, keys, each):
    work = declare(**gates)
    async with jobs.running():
        await backlog(work, each, *map(str, range(keys)))
        await turnstile.fills(8)
        for newcomer in ("first", "second", "third"):
            await turnstile.next_starts(37)
            await arrive(db, [work.prepare(newcomer)])
            assert newcomer in await turnstile.next_starts(50)


async def test_a_third_tenant_does_not_wait_for_two_that_fill_their_limits(
    jobs, declare, turnstile
):
    work = declare(limit=Limit(4, key="{tenant}"))
    async with jobs.running():
        await backlog(work, 500, "a", "b")
        await turnstile.fills(8)
        await turnstile.next_starts(40)
        await reaches(await enqueue(work, "c"), "ready")
        assert "c" in await turnstile.next_starts(16)


@through_each_gate
async def test_one_key_uses_every_slot(jobs, declare, turnstile, gates):
    work = declare(**gates)
    async with jobs.running():
        await backlog(work, 100, "only")
        await turnstile.fills(8)
        assert await turnstile.next_starts(92) == {"only": 92}


@through_each_gate
async def test_weights_hold_to_a_tenth(jobs, declare, turnstile, gates):
    weights = {"light": 0.5, "plain": 1, "heavy": 3.5}
    work = declare(fair=Fair("{tenant}", weight=lambda weight: weight), **gates)
    async with jobs:
        for tenant, weight in weights.items():
            await enqueue_many(work.prepare(tenant, weight) for _ in range(1500))
    async with jobs.running():
        await turnstile.fills(8)
        shares = await turnstile.next_starts(1000)
    assert shares == pytest.approx({"light": 100, "plain": 200, "heavy": 700}, rel=0.1)


async def test_equal_keys_of_different_tasks_are_one_key(jobs, declare, turnstile):
    one, other = declare("one"), declare("other", fair=lambda tenant: tenant)
    async with jobs:
        await backlog(one, 300, "both", "single")
        await backlog(other, 300, "both")
    async with jobs.running():
        await turnstile.fills(8)
        assert await turnstile.next_starts(400) == pytest.approx(
            {"both": 200, "single": 200}, rel=0.1
        )


@through_each_gate
@pytest.mark.parametrize("keyless_come", ["first", "last"])
async def test_jobs_with_no_key_are_one_more_key(jobs, declare, turnstile, gates, keyless_come):
    work, plain = declare(**gates), declare("plain", fair=None, **gates)
    arrivals = [(plain, 1000, "none"), (work, 1000, "a", "b")]
    async with jobs:
        for arrival in arrivals if keyless_come == "first" else reversed(arrivals):
            await backlog(*arrival)
    async with jobs.running():
        await turnstile.fills(8)
        shares = await turnstile.next_starts(600)
    assert shares == pytest.approx({"none": 200, "a": 200, "b": 200}, rel=0.1)


@pytest.mark.parametrize("newcomer", ["keyless", "keyed"])
async def test_neither_kind_of_job_waits_for_a_backlog_of_the_other(
    jobs, declare, turnstile, newcomer
):
    tasks = [declare(), declare("plain", fair=None)]
    busy, new = tasks if newcomer == "keyless" else reversed(tasks)
    async with jobs.running():
        await backlog(busy, 1000, "busy")
        await turnstile.fills(8)
        for _ in range(3):
            await turnstile.next_starts(37)
            await enqueue(new, "new")
            assert "new" in await turnstile.next_starts(50)


async def test_jobs_with_no_key_stop_taking_turns_once_they_are_alone(jobs, db, declare, turnstile):
    work, plain = declare(), declare("plain", fair=None)
    async with jobs.running():
        await backlog(work, 30, "a")
        await backlog(plain, 1000, "none")
        await turnstile.fills(8)
        await turnstile.next_starts(300)
        assert await db.fetchval("SELECT max(turn) < 0 FROM aioqueue.ready_executions")


async def test_a_retry_goes_behind_its_own_key_and_no_other(jobs, turnstile):
    @jobs.task(fair="{tenant}", retry=Retry(1000, wait=0))
    async def work(tenant: str):
        await turnstile.enter(tenant)
        if tenant == "failing":
            raise OSError

    async with jobs:
        await backlog(work, 50, "failing")
        await backlog(work, 500, "sound")
    async with jobs.running():
        await turnstile.fills(8)
        shares = await turnstile.next_starts(600)
    assert shares == pytest.approx({"failing": 300, "sound": 300}, rel=0.1)


@through_each_gate
async def test_an_idle_key_saves_up_no_credit(jobs, db, declare, turnstile, gates):
    work = declare(**gates)
    async with jobs.running():
        await backlog(work, 1, "idle")
        await backlog(work, 3000, "busy")
        await turnstile.fills(8)
        await turnstile.next_starts(500)
        await arrive(db, (work.prepare("idle") for _ in range(1000)))
        shares = await turnstile.next_starts(400)
    assert shares == pytest.approx({"idle": 200, "busy": 200}, rel=0.1)


@pytest.mark.parametrize("limit", [None, Limit(8)], ids=["no gate", "limit"])
@pytest.mark.parametrize("size", [900, 2500])
async def test_a_key_is_not_charged_for_jobs_that_were_cancelled(
    jobs, declare, turnstile, limit, size
):
    work = declare(limit=limit)
    async with jobs.running():
        await backlog(work, 1000, "busy")
        await turnstile.fills(8)
        await jobs.admin.cancel([job.id for job in await backlog(work, size, "undecided")])
        await backlog(work, 500, "undecided")
        shares = await turnstile.next_starts(400)
    assert shares == pytest.approx({"undecided": 200, "busy": 200}, rel=0.1)


async def test_weights_hold_between_keys_that_arrive_one_job_at_a_time(jobs, declare, turnstile):
    work = declare(fair=Fair("{tenant}", weight=lambda weight: weight))

    async def feed(tenant, weight):
        for _ in range(200):
            await enqueue(work, tenant, weight)

    async with jobs.running():
        await asyncio.gather(feed("light", 1), feed("heavy", 3), feed("heavy", 3))
        await turnstile.fills(8)
        shares = await turnstile.next_starts(400)
    assert shares == pytest.approx({"light": 100, "heavy": 300}, rel=0.1)


async def test_a_key_that_its_own_limit_held_back_gets_an_even_share(jobs, declare, turnstile):
    work = declare(limit=Limit(50, key="{tenant}"))
    async with jobs.running():
        await backlog(work, 1000, "a")
        await turnstile.fills(8)
        await turnstile.next_starts(200)
        await reaches((await backlog(work, 500, "b"))[0], "ready")
        shares = await turnstile.next_starts(400)
    assert shares == pytest.approx({"a": 200, "b": 200}, rel=0.1)


async def test_priority_comes_before_fairness(jobs, declare, turnstile):
    work = declare()
    async with jobs:
        await backlog(work, 50, "patient")
        await backlog(work.using(priority=-1), 100, "urgent")
    async with jobs.running():
        await turnstile.fills(8)
        for _ in range(92):
            await turnstile.next_starts(1)
    assert Counter(turnstile.starts) == {"urgent": 100}


async def test_delayed_jobs_take_their_turns_when_they_are_due(jobs, declare, turnstile):
    work = declare()
    async with jobs.running():
        await backlog(work.using(delay=3600), 500, "late")
        await backlog(work, 1000, "busy")
        await turnstile.fills(8)
        await turnstile.next_starts(200)
        await jobs.admin.run_now(state="scheduled")
        await until(lambda: _has_none(jobs, "scheduled"))
        shares = await turnstile.next_starts(400)
    assert shares == pytest.approx({"late": 200, "busy": 200}, rel=0.1)


async def test_a_paused_queue_gives_no_turns(jobs, declare, turnstile):
    work = declare()
    async with jobs.running():
        await jobs.admin.pause("paused")
        await backlog(work.using(queue="paused"), 300, "a", "b")
        await backlog(work, 20, "c")
        await turnstile.fills(8)
        assert await turnstile.next_starts(12) == {"c": 12}


@pytest.mark.parametrize("was_served", [False, True])
async def test_the_clocks_of_keys_that_have_long_been_idle_are_cleared(
    jobs, db, declare, was_served
):
    work = declare()
    async with jobs:
        [gone] = await backlog(work, 1, "gone")
        await backlog(work, 100, "waiting")
        if was_served:
            database, holder = database_of(jobs), await register(jobs)
            await settle(database, holder, await claim(database, holder, 20))
        else:
            await gone.cancel()
        assert (await gone.info()).state == ("finished" if was_served else "cancelled")
    assert await db.fetchval("SELECT count(DISTINCT fair_key) FROM aioqueue.fair_clocks") == 2
    await db.execute("UPDATE aioqueue.fair_clocks SET set_at = now() - interval '2 hours'")
    async with jobs.running(roles=["dispatcher"]):
        kept = "SELECT array_agg(fair_key) = '{waiting}' FROM aioqueue.fair_clocks"
        await until(lambda: db.fetchval(kept))


async def _has_none(jobs, state):
    return await jobs.admin.count(state=state) == 0
