import shutil

import httpx
import pytest
from playwright.async_api import async_playwright, expect
from starlette.applications import Starlette
from starlette.routing import Mount

from aioqueue.dashboard import dashboard
from tests.dashboard.support import CREDENTIALS, hosted

CHROMIUM = shutil.which("chromium")

expect.set_options(timeout=30_000)


@pytest.fixture
async def site(jobs):
    """The URL of a mounted dashboard. A read-only one is beside it, at ../viewer/."""
    host = Starlette(
        routes=[
            Mount("/admin/jobs", dashboard(jobs, auth=CREDENTIALS)),
            Mount("/admin/viewer", dashboard(jobs, auth=CREDENTIALS, read_only=True)),
        ]
    )
    async with jobs, hosted(host) as url:
        yield f"{url}/admin/jobs/"


@pytest.fixture
async def stranger():
    async with httpx.AsyncClient(follow_redirects=True, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
async def client(site):
    async with httpx.AsyncClient(
        base_url=site, auth=CREDENTIALS, follow_redirects=True, timeout=60, trust_env=False
    ) as client:
        yield client


@pytest.fixture
async def page(site):
    """In real Chromium. A script error or a breach of the security policy fails the test."""
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        user, password = CREDENTIALS
        page = await browser.new_page(
            base_url=site,
            http_credentials={"username": user, "password": password},
            ignore_https_errors=True,  # the proxy's certificate is self-signed
        )
        page.set_default_timeout(60_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield page
        await browser.close()
    assert faults == []
