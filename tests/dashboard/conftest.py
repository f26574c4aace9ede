import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from aioqueue.dashboard import dashboard
from tests.dashboard.support import CREDENTIALS, hosted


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
