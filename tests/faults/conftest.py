import time
from contextlib import contextmanager

import pytest

from aioqueue import AioQueue
from tests.faults import pace
from tests.faults.site import Site
from tests.support.proxy import Proxy
from tests.support.server import running_server


@pytest.fixture
def site(dsn, tmp_path, launch):
    site = Site(dsn, tmp_path, launch)
    yield site
    assert site.noted("internal error") == []


@pytest.fixture
async def client(site):
    async with site.client() as jobs:
        yield jobs


@pytest.fixture
async def proxy(server):
    async with Proxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def own_server():
    """For a test to stop, crash or fill."""
    with running_server(fsync="off", max_connections=40) as server:
        yield server


@pytest.fixture
async def own_site(own_server, tmp_path, launch):
    await AioQueue(own_server.dsn()).migrate()
    site = Site(own_server.dsn(), tmp_path, launch)
    yield site
    assert site.noted("internal error") == []


@pytest.fixture
def timed(request):
    """Measures a recovery, for the summary that a run at default settings ends with."""

    @contextmanager
    def timed(what):
        began = time.monotonic()
        yield
        request.node.user_properties.append((what, time.monotonic() - began))

    return timed


def pytest_terminal_summary(terminalreporter):
    if pace.AT_DEFAULTS:
        terminalreporter.section("recovery times")
        for report in terminalreporter.getreports("passed"):
            for what, seconds in report.user_properties:
                terminalreporter.line(f"{seconds:7.2f} s  {what}  ({report.head_line})")
