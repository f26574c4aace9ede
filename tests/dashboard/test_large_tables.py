"""Past the sizes at which the dashboard counts and searches everything."""

from datetime import timedelta

import pytest

from aioqueue import enqueue_many
from aioqueue._core.survey_records import Count
from tests.dashboard.support import listed_ids, next_page, read, store, text_of


@pytest.mark.parametrize("state", ["ready", "scheduled", "blocked", "failed"])
async def test_a_large_count_is_an_estimate_and_says_so(client, jobs, db, state):
    await store(db, state, 20_000)
    [queue] = await jobs.admin.survey.queues()
    assert queue.counts[state] == Count(20_000)

    await store(db, state, 40_000)
    [queue] = await jobs.admin.survey.queues()
    assert not queue.counts[state].exact
    assert queue.counts[state].value == pytest.approx(60_000, rel=0.05)
    for route in ("", "queues", "jobs"):
        assert "≈ marks an estimate" in await read(client, route)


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
    page = await client.get("jobs", params={"state": "ready", "queue": "urgent"})
    assert (listed_ids(page), next_page(page)) == (short[::-1], None)


async def test_older_failures_are_estimated(client, jobs, db):
    await store(db, "failed", 40_000, error="OldError")
    await store(db, "failed", 20_000, error="NewError")
    old, new = await jobs.admin.survey.failures()
    assert old.count.value == pytest.approx(40_000, rel=0.05)
    assert (new.error_type, new.count) == ("NewError", Count(20_000, exact=False))
    assert "≈ marks an estimate" in await read(client, "failures")


async def test_a_search_stops_early_and_offers_to_go_on(client, db):
    rare = await store(db, "finished", 1, task="rare")
    await store(db, "finished", 25_000)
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
