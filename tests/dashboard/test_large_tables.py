"""Past the sizes at which the dashboard counts and searches everything."""

from dataclasses import replace
from datetime import timedelta

import pytest
from playwright.async_api import expect

from aioqueue import enqueue_many
from aioqueue._api.admin import census_taker
from aioqueue._core.survey_records import Count
from aioqueue._store import census
from tests.dashboard.support import listed_ids, next_page, press, store, text_of
from tests.support.waiting import until


@pytest.fixture
def slow_counting(monkeypatch):
    """So that a few thousand jobs take many steps, and a page waits for only one."""
    monkeypatch.setattr(census_taker, "_PATIENCE", 0)
    monkeypatch.setattr(census_taker, "_REST_PER_SECOND_COUNTING", 10_000)
    for name in ("QUEUES", "FAILURES"):
        monkeypatch.setattr(census, name, replace(getattr(census, name), pages=5))


@pytest.mark.parametrize("state", ["ready", "scheduled", "blocked", "failed"])
async def test_small_queues_are_exact_beside_a_large_one(jobs, db, state):
    await store(db, state, 30_000)
    for queue, count in ("a", 100), ("b", 120):
        await store(db, state, count, queue=queue)
        await store(db, state, 1000)
    async with jobs:
        counts = [queue.counts[state] for queue in await jobs.admin.survey.queues()]
    assert counts == [Count(100), Count(120), Count(32_000)]


async def test_a_slow_count_shows_bounds_and_then_its_age(page, db, slow_counting):
    await store(db, "ready", 3000)
    await store(db, "ready", 7, queue="small")
    await store(db, "scheduled", 2)
    await page.goto("queues")
    ready, scheduled = (page.locator(f"td[data-label={name}]") for name in ("Ready", "Scheduled"))
    await expect(ready.first).to_contain_text("≥")
    await expect(scheduled.first).to_have_text("2")
    await expect(page.locator("main")).to_contain_text("≥ marks a lower bound")
    await expect(ready).to_have_text(["3,000", "7"])
    await expect(page.locator("main")).to_contain_text("These counts are from")


async def test_a_count_that_is_not_new_is_not_asked_about(client, jobs, db, slow_counting):
    await store(db, "failed", 3, error="RareError")
    await store(db, "failed", 3000)

    async def is_counted():
        return all(group.count.exact for group in await jobs.admin.survey.failures())

    await until(is_counted)
    await store(db, "failed", 5)
    page = await client.get("failures")
    assert "3,003 failed jobs" in text_of(page) and "Retry 3,000" not in text_of(page)
    assert "Retry 3,005 failed jobs" in text_of(await press(client, page, "all/retry"))


async def test_groups_past_the_most_that_a_step_keeps_are_bounds(jobs, db, monkeypatch):
    monkeypatch.setattr(census, "FAILURES", replace(census.FAILURES, pages=5, most_groups=1))
    monkeypatch.setattr(census_taker, "_PATIENCE", 60)
    for error in ("A", "B", "A"):
        await store(db, "failed", 600, error=error)
    async with jobs:
        groups = await jobs.admin.survey.failures()
    assert [(each.error_type, each.count.exact) for each in groups] == [("A", False), ("B", False)]


async def test_a_bulk_enqueue_is_counted_exactly_in_a_table_that_was_large(jobs, db):
    await store(db, "ready", 20_000)
    await db.execute("DELETE FROM aioqueue.ready_executions")
    async with jobs:
        await enqueue_many([jobs.remote("work").prepare()] * 25_000)
        [queue] = await jobs.admin.survey.queues()
    assert queue.counts["ready"] == Count(25_000)


async def test_a_short_ready_queue_is_not_lost_beside_a_long_one(client, jobs, db):
    await store(db, "ready", 25_000)
    short = await store(db, "ready", 3, queue="urgent", age=600)
    await store(db, "ready", 25_000)
    _, urgent = await jobs.admin.survey.queues()
    assert urgent.counts["ready"] == Count(3)
    assert urgent.oldest_ready_age >= timedelta(minutes=10)
    page = await client.get("jobs", params={"state": "ready", "queue": "urgent", "exact": 1})
    assert (listed_ids(page), next_page(page)) == (short[::-1], None)


async def test_a_search_stops_early_and_offers_to_go_on(client, db):
    rare = await store(db, "finished", 1, task="rare")
    await store(db, "finished", 15_000)
    page = await client.get("jobs", params={"task": "rare"})
    assert "No match so far" in text_of(page) and "Keep searching" in text_of(page)
    page = await client.get(next_page(page))
    assert (listed_ids(page), next_page(page)) == (rare, None)


async def test_a_search_by_time_jumps_there_and_stops_there(jobs, db):
    await store(db, "finished", 25_000, age=7200)
    wanted = await store(db, "finished", 3, age=3600)
    cleared = await store(db, "finished", 25_000)
    await db.execute("DELETE FROM aioqueue.jobs WHERE id = ANY ($1)", cleared[:2000])
    async with jobs:
        now = await jobs.admin.survey.now()
        since, until = now - timedelta(minutes=90), now - timedelta(minutes=30)
        matches = await jobs.admin.survey.search(since=since, until=until)
    assert (matches.ids, matches.before) == (wanted[::-1], None)
