"""What an operator sees and does in Chromium when things go wrong."""

import asyncio
import re
import signal
import threading

from playwright.async_api import expect

from aioqueue import AioQueue, Worker, enqueue
from aioqueue.dashboard import dashboard
from tests.dashboard.support import REFRESH_MS, hosted, store
from tests.support.server import running_server
from tests.support.waiting import reaches, until

WORKER = """
import asyncio, sys
from aioqueue import AioQueue
jobs = AioQueue(sys.argv[1], heartbeat_interval=0.5)
@jobs.task(name="hang")
async def hang():
    await asyncio.Event().wait()
async def main():
    async with jobs.running():
        await hang()
asyncio.run(main())
"""


async def refreshed_until(page, locator):
    async def shows():
        await page.clock.fast_forward(REFRESH_MS)
        return await locator.is_visible()

    await until(shows)


async def test_a_killed_last_worker_is_missed_on_every_page(page, jobs, dsn, launch):
    running = await enqueue(jobs.remote("hang"))
    await jobs.admin.schedule("tick", "@yearly", jobs.remote("hang").prepare())
    worker = launch("-c", WORKER, dsn)
    await reaches(running, "claimed")
    worker.send(signal.SIGKILL)

    async def is_overdue():
        return (await jobs.admin.processes())[0].overdue

    await until(is_overdue)
    waiting = await enqueue(jobs.remote("hang"))
    for route, text in [
        ("", "1 job shown as running may have died"),
        ("", "No worker is running"),
        ("queues", "No worker is running"),
        ("recurring", "No scheduler is running"),
        (f"jobs/{waiting.id}", "No running worker serves"),
        (f"jobs/{running.id}", "the job may have died"),
    ]:
        await page.goto(route)
        await expect(page.locator("main")).to_contain_text(text)
        await expect(page.locator("main")).not_to_contain_text("in use")


async def test_a_full_worker_is_not_hidden_by_an_idle_one(page, dsn):
    release = asyncio.Event()
    small = AioQueue(dsn, workers=[Worker(["mail"], concurrency=2)])
    large = AioQueue(dsn, workers=[Worker(["bulk"], concurrency=50)])

    @small.task(queue="mail")
    async def send():
        await release.wait()

    async with small.running(), large.running():
        for job in [await enqueue(send) for _ in range(3)][:2]:
            await reaches(job, "claimed")
        await page.goto("")
        await expect(page.locator("main")).to_contain_text("2 of 2 worker slots in use for mail")
        await expect(page.get_by_role("rowheader")).to_contain_text("Workers full")
        release.set()


async def test_a_cancelled_thread_is_shown_as_still_running(page, jobs):
    started, release = threading.Event(), threading.Event()

    @jobs.task
    def block():
        started.set()
        release.wait(60)

    async with jobs.running():
        job = await enqueue(block)
        await until(started.is_set)
        await page.goto(f"jobs/{job.id}")
        await page.get_by_role("button", name="Cancel", exact=True).click()
        await page.get_by_role("button", name="Yes, cancel").click()
        await expect(page.get_by_role("status")).to_have_text("Asked the running job to stop.")
        await expect(page.locator("main")).to_contain_text("asked to stop, and is still running")
        release.set()


async def test_a_double_click_retries_once_and_all_attempts_are_counted(page, jobs):
    @jobs.task
    async def fail(stripe_key: str):
        raise ValueError(f"{stripe_key} was refused")

    async with jobs.running():
        job = await enqueue(fail, "hunter2")
        await reaches(job, "failed")
        await page.goto(f"jobs/{job.id}")
        await page.get_by_role("button", name="Retry").dblclick()
        await expect(page.get_by_role("status")).to_have_text("Retried 1 job.")
        assert len((await reaches(job, "failed")).errors) == 2
    await page.reload()
    await expect(page.locator("dl")).to_contain_text(re.compile(r"Attempts2\s+1 since it was"))
    await expect(page.get_by_text("Retried by operator (dashboard)")).to_have_count(1)
    assert "hunter2" not in await page.content()


async def test_a_filter_that_is_not_applied_holds_back_the_bulk_actions(page, jobs, db):
    await store(db, "failed", 60, task="other")
    await store(db, "failed", 2)
    await page.goto("jobs?state=failed&since=2001-01-01T00:00:00")
    discard = page.get_by_role("button", name="Discard all", exact=True)
    await expect(discard).to_be_enabled()
    await page.get_by_label("Task", exact=True).fill("work")
    await expect(discard).to_be_disabled()
    await page.keyboard.press("Enter")
    await discard.click()
    question = "of any task with “work” in its name, enqueued from 2001-01-01 00:00:00 UTC?"
    await expect(page.get_by_role("alertdialog")).to_contain_text(question)
    await page.get_by_role("button", name="Yes, discard all").click()
    await expect(page.get_by_role("status")).to_have_text("Discarded 2 jobs.")
    assert await jobs.admin.count(state="failed") == 60


async def test_a_bad_filter_is_explained_beside_what_was_typed(page):
    await page.goto("jobs?state=failed")
    await page.get_by_label("Queue", exact=True).fill("mail*")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text('cannot hold "*"')
    await expect(page.get_by_label("Queue", exact=True)).to_have_value("mail*")
    await page.get_by_role("link", name="Clear").click()
    await expect(page).to_have_url("jobs?state=failed")


async def test_idle_queues_are_paused_and_leave_the_busy_one_on_top(page, jobs, db):
    await page.goto("queues")
    await page.get_by_label("An idle queue").fill(" mail ")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Resume mail")).to_be_visible()
    for number in range(10):
        await jobs.admin.pause(f"idle-{number}")
    await store(db, "ready", 1, queue="busy")
    await page.goto("")
    await expect(page.get_by_role("rowheader").first).to_contain_text("busy")
    await expect(page.get_by_role("link", name="All 12 queues, 11 paused")).to_be_visible()


async def test_a_job_that_is_cleared_as_it_ends_does_not_stay_running(page, dsn):
    release = asyncio.Event()
    worker = AioQueue(dsn, keep_finished=0)

    @worker.task
    async def hold():
        await release.wait()

    await page.clock.install()
    async with worker.running():
        job = await enqueue(hold)
        await reaches(job, "claimed")
        await page.goto(f"jobs/{job.id}")
        release.set()
        await refreshed_until(page, page.get_by_text("it has ended and been cleared"))


async def test_an_outage_is_in_view_on_a_phone_and_passes_by_itself(page):
    await page.set_viewport_size({"width": 360, "height": 500})
    await page.clock.install()
    with running_server(fsync="off") as server:
        jobs = AioQueue(server.dsn(), database_timeout=2)
        await jobs.migrate()
        async with jobs, hosted(dashboard(jobs, auth=lambda request: True)) as url:
            await page.goto(url)
            await page.get_by_text("All caught up").scroll_into_view_if_needed()
            await asyncio.to_thread(server.stop)
            notice = page.locator("#outage")
            await refreshed_until(page, notice)
            await expect(notice).to_be_in_viewport(ratio=1)
            await expect(notice).to_contain_text(re.compile(r"PostgreSQL.* is \d+ (s|min) old"))

            await asyncio.to_thread(server.start)
            await jobs.admin.pause("mail")
            await refreshed_until(page, page.get_by_label("Resume mail"))
            await expect(notice).to_be_hidden()

            await asyncio.to_thread(server.stop)
            await page.reload()
            await expect(page.get_by_text("This page keeps trying")).to_be_visible()
            await asyncio.to_thread(server.start)
            await refreshed_until(page, page.get_by_label("Resume mail"))
