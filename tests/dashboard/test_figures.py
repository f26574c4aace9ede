"""What the pages say of tasks, backlogs and keys."""

import asyncio
import random
import re
import statistics
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from aioqueue import Limit, Rate, enqueue, enqueue_many
from tests.dashboard.support import read, store
from tests.support.waiting import reaches


def runs(task, durations):
    return [
        SimpleNamespace(task=task, queue="q", waited=2 * each, duration=each) for each in durations
    ]


async def test_a_task_shows_its_volume_failure_rate_and_percentiles(page, jobs):
    @jobs.task(name="mail/send")
    async def send(number: int) -> int:
        await asyncio.sleep(0.01)
        return 1 // (number % 4)

    async with jobs.running():
        for number, job in enumerate(await enqueue_many(map(send.prepare, range(20)))):
            await reaches(job, "finished" if number % 4 else "failed")
    await page.goto("tasks")
    await expect(page.locator("tbody td")).to_have_text(["15", "5", "25%"])
    await page.get_by_role("link", name="mail/send").click()
    await expect(page.locator(".tile strong")).to_have_text(["20", "25%"])
    await expect(page.locator("tbody")).not_to_contain_text("none")
    await page.get_by_role("link", name="7 days").click()
    await expect(page.locator("main")).to_contain_text("15 jobs finished")


async def test_percentiles_hold_for_a_rare_task_beside_a_sampled_one(jobs):
    chance = random.Random(1)
    durations = [chance.lognormvariate(0, 1) for _ in range(120_000)]
    async with jobs:
        activity = jobs.backend.client().activity
        for batch in (
            runs("busy", durations[:60_000]),
            runs("rare", [7]),
            runs("busy", durations[60_000:]),
        ):
            activity.count_starts(batch)
            activity.count_successes(batch)
            await activity.record()
        [busy], [rare] = [await jobs.admin.survey.tasks(60, 60, name=n) for n in ("busy", "rare")]
    assert (busy.finished, rare.finished) == (120_000, 1)
    assert rare.run_times.percentile(99) == pytest.approx(7, rel=0.1)
    exact = statistics.quantiles(durations, n=10)
    assert busy.run_times.percentile(50) == pytest.approx(exact[4], rel=0.25)
    assert busy.waits.percentile(90) == pytest.approx(2 * exact[8], rel=0.3)


async def test_figures_whose_rows_are_locked_are_recorded_later(jobs, db):
    async with jobs:
        activity = jobs.backend.client().activity
        activity.count_successes(runs("work", [1]))
        async with db.transaction():
            await db.execute("LOCK aioqueue.run_totals")
            await activity.record()
        activity.count_successes(runs("work", [1]))
        await activity.record()
        [work] = await jobs.admin.survey.tasks(60, 60, name="work")
    assert (work.finished, sum(work.run_times.weights.values())) == (2, 2)


async def test_a_queue_shows_whether_it_is_catching_up(page, db):
    await store(db, "ready", 600, queue="mail")
    await store(db, "blocked", 50, queue="reports")
    await db.execute("""
        INSERT INTO aioqueue.backlogs
        SELECT length, start, now() - interval '2 minutes', jobs, queue
        FROM aioqueue.periods_at(now() - interval '2 minutes'),
             (VALUES ('', 700), ('mail', 700)) AS sample (queue, jobs);
        INSERT INTO aioqueue.run_totals
        SELECT length, start, 0, 130, 0, 130, 0, 'queue', 'mail'
        FROM aioqueue.periods_at(now() - interval '2 minutes');
        INSERT INTO aioqueue.backlogs
        SELECT length, start + length, now(), 600, queue
        FROM aioqueue.periods_at(now() - interval '2 minutes'),
             unnest('{"", mail}'::text[]) AS queue
        WHERE length = '1 minute'""")
    await page.goto("queues")
    await expect(page.locator("tbody small")).to_have_text(
        [re.compile(r"Drains in about 1[23] min"), re.compile(r"Growing by 2\d a minute")]
    )
    await page.get_by_role("link", name="mail", exact=True).click()
    await expect(page.locator("main")).to_contain_text("600 jobs ready, blocked or running")
    await expect(page.locator("main")).to_contain_text("30 in, 130 out")


async def test_limits_rates_and_fair_keys_are_ranked_and_masked(page, client, jobs):
    release = asyncio.Event()

    @jobs.task(name="sync", limit=Limit(2, key="{api_token}"), fair="{tenant}")
    async def sync(tenant: str, api_token: str):
        await release.wait()

    @jobs.task(name="call", rate=Rate(10, per=3600, key="{api_token}"))
    async def call(api_token: str): ...

    async with jobs.running():
        await reaches(await enqueue(call, "s3cret-value"), "finished")
        for job in await enqueue_many([sync.prepare("first", "s3cret-value")] * 2):
            await reaches(job, "claimed")
        await enqueue_many(sync.prepare(tenant, "s3cret-value") for tenant in "abbbcc")
        await page.goto("limits")
        limits = await read(client, "limits")
        await expect(page.locator("tbody td")).to_have_text(
            ["2 of 2 at once", "6", "1 of 10 in 1 h", "0"]
        )
        await page.goto("fairness")
        await expect(page.locator("tbody code")).to_have_text(["b", "c", "a"])
        await expect(page.locator("tbody strong")).to_have_text(["3", "2", "1"])
        release.set()
    assert "limit/sync/******" in limits and "rate/call/…" in limits and "s3cret" not in limits
