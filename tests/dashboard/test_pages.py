import asyncio
import re
from datetime import timedelta

import pytest

from aioqueue import Limit, Rate, Retry, current_job, enqueue, enqueue_batch
from tests.dashboard.support import PAGES, listed_ids, next_page, read, store, text_of
from tests.support.waiting import reaches, until


async def all_pages(client, route, **query):
    pages = [await client.get(route, params=query)]
    while url := next_page(pages[-1]):
        pages.append(await client.get(url))
    return pages


async def test_an_empty_database_has_every_page(client):
    texts = [await read(client, route) for route in PAGES]
    expected = ["No worker is", "caught up", "No jobs", "No failed", "No process", "No recurring"]
    expected += ["No batches", "No runs", "None in use", "No fair key", "Runs 0", "No sample yet"]
    assert all(part in text for part, text in zip(expected, texts, strict=True))


async def test_the_overview_charts_activity_and_counts_queues(client, db):
    await db.execute(
        """INSERT INTO aioqueue.run_totals
           SELECT length, start, started, finished, errored, finished + errored, waited, 'all', ''
           FROM (VALUES ('5 minutes', 10, 1200, 3, 20), ('5 hours', 30, 34, 4, 60),
                        ('2 days', 0, 5000, 0, 0))
                    AS made (ago, started, finished, errored, waited),
                aioqueue.periods_at(now() - ago::interval)"""
    )
    await store(db, "ready", 3, queue="mail", age=7200)
    await store(db, "failed", 2, queue="mail")
    text = await read(client, "")
    for part in ("1,200 jobs finished", "3 runs raised", "2 s from ready to start"):
        assert part in text
    assert "mail No worker 3 0 0 0 0 2 2 h" in text
    assert "≥" not in text
    assert "6,234 jobs finished" in await read(client, "", span="7d")


async def test_jobs_are_filtered_and_paged(client, db):
    old = await store(db, "finished", 100, queue="mail", age=86_400)
    ready = await store(db, "ready", 60, queue="mail", task="other")
    failed = await store(db, "failed", 2, error="KeyError")
    hour_ago = (await db.fetchval("SELECT now()") - timedelta(hours=1)).isoformat()[:16]
    for query, expected in [
        ({}, old + ready + failed),
        ({"state": "finished", "task": ""}, old),
        ({"queue": "mail"}, old + ready),
        ({"state": "ready", "queue": "mail"}, ready),
        ({"task": "other"}, ready),
        ({"error_type": "KeyError"}, failed),
        ({"until": hour_ago}, old),
        ({"since": hour_ago}, ready + failed),
    ]:
        pages = await all_pages(client, "jobs", **query)
        assert [each for page in pages for each in listed_ids(page)] == expected[::-1]
        assert len(pages) == -(-len(expected) // 50)


async def test_queues_and_schedules_are_searched_and_paged(client, jobs):
    for number in range(60):
        await jobs.admin.pause(f"name-{number:02}")
        await jobs.admin.schedule(f"name-{number:02}", 60, jobs.remote("work").prepare())
    for route in ("queues", "recurring"):
        first, second = map(text_of, await all_pages(client, route))
        assert "name-49" in first and "name-50" not in first
        assert "name-50" in second and "name-49" not in second
        assert (await read(client, route, search="e-1")).count("name-") == 10


async def test_a_job_shows_each_traceback_and_its_result(client, jobs):
    @jobs.task(retry=Retry(attempts=3, wait=0))
    async def flaky(order_id: int) -> dict:
        if (attempt := current_job().attempt) < 3:
            raise ValueError(f"miss {attempt}")
        return {"total": 2**70}

    async with jobs.running():
        job = await enqueue(flaky, 41)
        await job.result(timeout=30)
    text = await read(client, f"jobs/{job.id}")
    assert text.count("Traceback (most recent call last)") == 2
    for part in ('"order_id": 41', "miss 1", "miss 2", f'"total": {2**70}', "Attempts 3"):
        assert part in text


async def test_huge_arguments_make_small_pages(client, jobs):
    job = await enqueue(jobs.remote("work"), text="x" * 1_000_000, rows=list(range(200_000)))
    assert "large arguments" in await read(client, "jobs")
    text = await read(client, f"jobs/{job.id}")
    assert "998,000 more characters" in text and len(text) < 20_000


async def test_a_blocked_job_names_its_limit_and_the_holder(client, jobs):
    release = asyncio.Event()

    @jobs.task(name="export", limit=Limit(1, key="{shop}"))
    async def export(shop: int):
        await current_job().progress(3, 8, "March")
        await release.wait()

    async def has_progress():
        return (await holder.info()).progress

    async with jobs.running():
        holder, _, last = [await enqueue(export, 7) for _ in range(3)]
        await until(has_progress)
        text = await read(client, f"jobs/{last.id}")
        assert "limit/export/7 allows 1 job at once, with 1 slot taken" in text
        assert f"behind 1 other job. Held by export #{holder.id} Running" in text
        assert "Progress 3 of 8 March" in await read(client, f"jobs/{holder.id}")
        processes = await read(client, "processes")
        assert (
            "Alive" in processes and "1 of 25" in processes and f"export #{holder.id}" in processes
        )
        release.set()


async def test_a_throttled_job_tells_when_a_slot_comes_free(client, jobs):
    @jobs.task(rate=Rate(1, per=3600))
    async def ping(): ...

    async with jobs.running():
        await reaches(await enqueue(ping), "finished")
        text = await read(client, f"jobs/{(await enqueue(ping)).id}")
    assert re.search(
        r"allows 1 start in 1 h, with 1 used. The next slot comes free in (5|1 h)", text
    )


async def test_a_waiting_job_tells_what_else_holds_it_up(client, jobs):
    ready = await enqueue(jobs.remote("elsewhere"))
    later = await enqueue(jobs.remote("elsewhere").using(delay=9000))
    await jobs.admin.pause("default")
    text = await read(client, f"jobs/{ready.id}")
    assert "default is paused" in text and "No running worker serves" in text
    text = await read(client, f"jobs/{later.id}")
    assert "is due in 2 h" in text and "No dispatcher" in text

    await jobs.admin.resume("default")
    async with jobs.running():
        await until(jobs.admin.processes)
        text = await read(client, f"jobs/{ready.id}")
    assert "No running worker has the task elsewhere" in text
    assert "No running worker serves" not in text and "its turn" not in text


@pytest.mark.parametrize(("silence", "badge"), [(90, "Alive"), (300, "Heartbeat overdue")])
async def test_a_silent_process_is_judged_by_its_own_settings(client, db, silence, badge):
    await db.execute(
        """INSERT INTO aioqueue.processes (
               last_heartbeat_at, prune_after, stall_timeout, pid, concurrency, hostname, instance,
               roles, queues, schedules, tasks, schema_version)
           VALUES (now() - make_interval(secs => $1), '240 s', '300 s', 7, 0, 'slow', '',
                   '{dispatcher}', '{}', '{}', '{}', 2)""",
        silence,
    )
    assert f"slow pid 7 {badge}" in await read(client, "processes")


async def test_batches_show_their_progress_and_link_to_members(client, jobs):
    work = jobs.remote("work")
    await enqueue(work)
    batch = await enqueue_batch([work.prepare() for _ in range(3)])
    await batch.jobs[0].cancel()
    assert f"Batch #{batch.id} 3 jobs Running 0 1 2" in await read(client, "batches")
    assert "Succeeded Unsuccessful Pending" in await read(client, "batches")
    created_at = (await batch.info()).created_at.replace(microsecond=0)
    members = await client.get("jobs", params={"batch_id": batch.id, "since": str(created_at)})
    assert sorted(listed_ids(members)) == [job.id for job in batch.jobs]
