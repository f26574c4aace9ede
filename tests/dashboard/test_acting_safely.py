"""An action applies once, to what its page showed, and leaves a record."""

import asyncio

import pytest
from structlog.testing import capture_logs

from aioqueue import Retry, enqueue, events
from aioqueue.dashboard import Operator, dashboard, job_actions
from tests.dashboard.support import form_for, hosted, press, store, text_of
from tests.support.waiting import reaches, until


@pytest.mark.parametrize(
    ("attempts", "state", "action"), [(1, "failed", "retry"), (9, "scheduled", "run-now")]
)
@pytest.mark.parametrize("in_bulk", [False, True])
async def test_a_repeated_request_acts_once(client, jobs, attempts, state, action, in_bulk):
    runs = []

    @jobs.task(retry=Retry(attempts, wait=3600))
    async def fail():
        runs.append(None)
        raise ValueError

    async with jobs.running():
        job = await enqueue(fail)
        await reaches(job, state)
        page = await client.get(f"jobs?state={state}" if in_bulk else f"jobs/{job.id}")
        answers = await asyncio.gather(*(press(client, page, action) for _ in range(4)))
        await until(lambda: len(runs) > 1)
        await reaches(job, state)
        answers.append(await press(client, page, action))
    assert sum("Nothing changed" not in text_of(answer) for answer in answers) == 1
    assert len(runs) == 2


async def test_a_repeated_request_runs_a_schedule_once(client, jobs):
    await jobs.admin.schedule("digest", "@yearly", jobs.remote("digest").prepare())
    page = await client.get("recurring")
    await asyncio.gather(*(press(client, page, "recurring/run") for _ in range(4)))
    assert "has been run by hand since" in text_of(await press(client, page, "recurring/run"))
    assert await jobs.admin.count() == 1

    page = await client.get("recurring")
    assert "never" not in text_of(page)
    assert "Enqueued as an extra run by operator" in text_of(await press(client, page, "/run"))


@pytest.mark.parametrize("route", ["failures", "jobs?state=failed&task=work&exact=1"])
async def test_jobs_that_fail_after_the_question_are_spared(client, jobs, route):
    @jobs.task(name="work")
    async def work():
        raise ValueError

    async with jobs.running():
        older = await enqueue(work.using(delay=3600))
        counted = [await enqueue(work) for _ in range(2)]
        for job in counted:
            await reaches(job, "failed")
        page = await client.get(route)
        assert "Discard 2 failed jobs of work" in text_of(page)
        await jobs.admin.run_now(older.id)
        for job in (older, await enqueue(work)):
            await reaches(job, "failed")
    assert "Discarded 2 jobs." in text_of(await press(client, page, "all/discard"))
    assert {job.id for job in await jobs.admin.list(state="discarded")} == {j.id for j in counted}


async def test_an_action_never_exceeds_its_count(client, jobs, db):
    await store(db, "failed", 5)
    url, fields = form_for(await client.get("failures"), "all/discard")
    assert "Discarded 3 jobs." in text_of(await client.post(url, data={**fields, "count": 3}))
    assert await jobs.admin.count(state="failed") == 2


async def test_more_jobs_than_a_page_counts_are_counted_first(client, jobs, db, monkeypatch):
    monkeypatch.setattr(job_actions, "_SECONDS_PER_REQUEST", 0)
    await store(db, "failed", 2500, queue="mail")
    await store(db, "failed", 7)
    page = await press(client, await client.get("jobs?state=failed&queue=mail"), "all/discard")
    while "Counting" in text_of(page):
        page = await press(client, page, "all/discard")
    assert "Discard 2,500 failed jobs in any queue with “mail”" in text_of(page)
    assert await jobs.admin.count(state="discarded") == 0

    await store(db, "failed", 3, queue="mail")
    while "all/discard" in page.url.path:
        page = await press(client, page, "all/discard")
    assert "Discarded 2,500 jobs." in text_of(page)
    assert await jobs.admin.count(state="failed") == 10


async def test_giving_up_on_a_waiting_job_holds_while_it_waits(client, jobs, db):
    [job_id] = await store(db, "scheduled", 1)
    page = await client.get(f"jobs/{job_id}")
    await jobs.admin.run_now(job_id)
    assert "Cancelled 1 job." in text_of(await press(client, page, "cancel"))


@pytest.mark.parametrize(("verdict", "actor"), [(Operator("<Ada>"), "<Ada>"), (True, None)])
async def test_an_action_is_logged_announced_and_shown(jobs, db, stranger, verdict, actor):
    announced = []
    jobs.on(events.ManualAction)(announced.append)
    [job_id] = await store(db, "failed", 1)
    async with jobs, hosted(dashboard(jobs, auth=lambda request: verdict)) as url:
        with capture_logs() as lines:
            page = await press(stranger, await stranger.get(f"{url}/jobs/{job_id}"), "retry")
            await press(stranger, await stranger.get(url), "pause")
    assert f"Retried{f' by {actor}' if actor else ''} (dashboard)" in text_of(page)
    assert announced == [
        events.ManualAction("retry", actor, "dashboard", (job_id,), None, None),
        events.ManualAction("pause", actor, "dashboard", (), "default", None),
    ]
    assert [(line["action"], line.get("actor"), line.get("job_ids")) for line in lines] == [
        ("retry", actor, [job_id]),
        ("pause", actor, None),
    ]
