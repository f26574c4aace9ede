import asyncio

import pytest

from aioqueue import enqueue
from aioqueue.dashboard import job_actions
from tests.dashboard.support import form_for, forms_of, press, read, store, text_of
from tests.support.waiting import reaches


@pytest.mark.parametrize(
    ("state", "action", "outcome"),
    [
        ("failed", "retry", "ready"),
        ("failed", "discard", "discarded"),
        ("scheduled", "run-now", "ready"),
        ("scheduled", "cancel", "cancelled"),
        ("blocked", "cancel", "cancelled"),
        ("ready", "cancel", "cancelled"),
    ],
)
async def test_an_action_takes_one_job_or_all_that_match(client, jobs, db, state, action, outcome):
    first, *_ = await store(db, state, 60, queue="mail")
    await store(db, state, 5)

    page = await client.get(f"jobs/{first}")
    assert " 1 job" in text_of(await press(client, page, action))
    assert (await jobs.job(first).info()).state == outcome
    assert "Nothing changed" in text_of(await press(client, page, action))

    page = await client.get("jobs", params={"state": state, "queue": "mail"})
    done = await press(client, page, action)
    assert " 59 jobs" in text_of(done) and done.url.params["queue"] == "mail"
    assert await jobs.admin.count(state=outcome) == 60
    assert await jobs.admin.count(state=state, queue="default") == 5


async def test_a_running_job_can_be_cancelled_but_not_discarded(client, jobs):
    @jobs.task
    async def hang():
        await asyncio.Event().wait()

    job = await enqueue(hang)
    stale_page = await client.get(f"jobs/{job.id}")
    async with jobs.running():
        await reaches(job, "claimed")
        refused = await press(client, stale_page, "discard")
        assert "Nothing changed" in text_of(refused)
        await press(client, await client.get(f"jobs/{job.id}"), "cancel")
        await reaches(job, "cancelled")


async def test_10_000_failures_are_one_row_and_are_retried_in_steps(client, jobs, db, monkeypatch):
    monkeypatch.setattr(job_actions, "_SECONDS_PER_REQUEST", 0)
    await store(db, "failed", 2, error="KeyError")
    await store(db, "failed", 10_000)
    await store(db, "failed", 3, task="other")
    page = await client.get("failures")
    assert "ValueError in work no 10000 Newest traceback · the messages vary 10,000" in text_of(
        page
    )
    assert len(list(forms_of(page))) == 3 * 2

    page = await press(client, page, "all/retry")
    assert "jobs so far, of 10,000" in text_of(page)
    while "so far" in text_of(page):
        page = await press(client, page, "all/retry")
    assert "Retried 10,000 jobs." in text_of(page) and page.url.path.endswith("/failures")
    assert await jobs.admin.count(state="failed") == 5


@pytest.mark.parametrize("state", ["", "ready"])
async def test_discarding_all_takes_only_failed_jobs(client, jobs, db, state):
    await store(db, "failed", 1)
    await store(db, "ready", 1)
    url, fields = form_for(await client.get("failures"), "all/discard")
    assert (await client.post(url, data={"token": fields["token"], "state": state})).is_client_error
    assert await jobs.admin.count(state="discarded") == 0


async def test_a_queue_is_paused_and_resumed(client, jobs, db):
    await store(db, "ready", 1, queue="a/b?c=d&é")
    page = await press(client, await client.get(""), "pause")
    assert [(queue.name, queue.paused) for queue in await jobs.admin.stats()] == [
        ("a/b?c=d&é", True)
    ]
    await press(client, page, "resume")
    assert not (await jobs.admin.stats())[0].paused


async def test_a_recurring_task_is_run_now(client, jobs):
    call = jobs.remote("digest").prepare(shop=4)
    await jobs.admin.schedule("digest:4", "0 3 * * *", call, timezone="Europe/Paris")
    assert "0 3 * * * Europe/Paris default never" in await read(client, "recurring")
    page = await client.get("recurring")
    assert '"shop": 4' in text_of(await press(client, page, "recurring/run"))

    await jobs.admin.unschedule("digest:4")
    assert (await press(client, page, "recurring/run")).status_code == 404


async def test_running_a_unique_recurring_task_says_when_nothing_was_enqueued(client, jobs, db):
    digest = jobs.remote("digest", unique="one")
    await jobs.admin.schedule("digest", "@yearly", digest.prepare())
    page = await client.get("recurring")
    async with db.transaction():
        twin = await enqueue(digest.using(conn=db))
        refused = await press(client, page, "recurring/run")
    assert (refused.status_code, "same unique key" in text_of(refused)) == (409, True)

    shown = await press(client, page, "recurring/run")
    assert "No extra run" in text_of(shown) and shown.url.path.endswith(f"/jobs/{twin.id}")
    await twin.cancel()
    assert "Enqueued an extra run." in text_of(await press(client, page, "recurring/run"))
