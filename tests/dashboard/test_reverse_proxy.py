"""In Chromium, through nginx with HTTPS and a path prefix."""

import re

import pytest
from fastapi import FastAPI
from playwright.async_api import expect

from aioqueue.dashboard import dashboard
from tests.dashboard.support import CREDENTIALS, REFRESH_MS, hosted, store
from tests.support.nginx import running_nginx
from tests.support.programs import ROOT

DOCUMENTED = re.search(
    r"```nginx\n(.*?)```", (ROOT / "docs/operating/dashboard.md").read_text(), re.DOTALL
)[1]
BARE = "location /ops/ { proxy_pass http://127.0.0.1:8000/; }"
UNSTRIPPED = "location /ops/ { proxy_pass http://127.0.0.1:8000; }"


async def assert_works(page, db, root):
    [job_id] = await store(db, "failed", 1)
    answers = []
    page.on("response", lambda answer: answers.append((answer.url, answer.status)))
    await page.goto(root)
    for name in ("Queues", "Jobs", "Processes", "Recurring", "Batches", "Failures"):
        await page.get_by_label("Sections").get_by_role("link", name=name).click()
        await expect(page.get_by_role("heading", level=1)).to_contain_text(name)
    await page.get_by_role("link", name="Newest traceback").click()
    await page.get_by_role("button", name="Retry").click()
    await expect(page.get_by_role("status")).to_have_text("Retried 1 job.")
    await expect(page).to_have_url(f"{root}jobs/{job_id}")

    await db.execute("UPDATE aioqueue.jobs SET arguments = '{\"is_fresh\": 1}'")
    await page.clock.fast_forward(REFRESH_MS)
    await expect(page.locator("main")).to_contain_text("is_fresh")
    assert all(url.startswith(root) and status < 400 for url, status in answers), answers


@pytest.mark.parametrize(
    ("location", "mount", "options"),
    [
        (DOCUMENTED, "/jobs", {"root_path": "/ops"}),
        (BARE, "/jobs", {}),
        (UNSTRIPPED, "/ops/jobs", {}),
    ],
    ids=["documented", "bare", "unstripped"],
)
async def test_a_mounted_dashboard(page, jobs, db, location, mount, options):
    host = FastAPI()
    host.mount(mount, dashboard(jobs, auth=CREDENTIALS))
    await page.clock.install()
    async with (
        hosted(host, **options) as upstream,
        running_nginx(location.replace("http://127.0.0.1:8000", upstream)) as url,
    ):
        await assert_works(page, db, f"{url}/ops/jobs/")
        if location == DOCUMENTED:
            await page.goto(f"{url}/ops/jobs")
            await expect(page).to_have_url(f"{url}/ops/jobs/")
            assert [cookie["secure"] for cookie in await page.context.cookies()] == [True]


async def test_the_dashboard_alone(page, db, dsn, launch):
    program = launch("-m", "aioqueue", "dashboard", "--port", 0, "--dsn", dsn)
    await program.says("?secret=", timeout=60)
    upstream, query = re.search(r"(http://\S+)/(\?secret=\S+)", program.output).groups()
    await page.clock.install()
    async with running_nginx(DOCUMENTED.replace("http://127.0.0.1:8000", upstream)) as url:
        await page.goto(f"{url}/ops/{query}")
        await expect(page).to_have_url(f"{url}/ops/")
        await assert_works(page, db, f"{url}/ops/")
        assert all(cookie["secure"] for cookie in await page.context.cookies())
    await program.says("manual action")
