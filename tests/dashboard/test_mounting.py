import re
import signal

import litestar
import pytest
from fastapi import FastAPI
from starlette.applications import Starlette
from starlette.routing import Mount

from aioqueue import ConfigError
from aioqueue.dashboard import dashboard, serve
from tests.dashboard.support import forms_of, hosted, press, store, text_of


def in_starlette(path, app):
    return Starlette(routes=[Mount(path, app)])


def in_fastapi(path, app, **options):
    host = FastAPI(**options)
    host.mount(path, app)
    return host


def in_litestar(path, app):
    return litestar.Litestar(
        [litestar.asgi(path or "/", is_mount=True, copy_scope=True)(app)], logging_config=None
    )


async def assert_works(client, url, job_id):
    """Follows every link of three pages at different depths, and presses a button."""
    for route in ("", "/", "/queues/", f"/jobs/{job_id}"):
        page = await client.get(url + route)
        assert page.status_code == 200
        for link in set(re.findall(r'(?:href|src)="([^"#?]+)"', page.text)):
            linked = await client.get(page.url.join(link))
            assert linked.status_code == 200, link
            assert str(linked.url).startswith(f"{url}/")
    retried = await press(client, page, "/retry")
    assert str(retried.url).startswith(f"{url}/jobs/{job_id}?")
    assert "Retried 1 job." in text_of(retried)


@pytest.mark.parametrize("mount", [in_starlette, in_fastapi, in_litestar])
@pytest.mark.parametrize("path", ["", "/jobs", "/ops/job-queue"])
async def test_it_works_at_any_path(jobs, db, stranger, mount, path):
    [job_id] = await store(db, "failed", 1)
    async with jobs, hosted(mount(path, dashboard(jobs, auth=lambda request: True))) as url:
        await assert_works(stranger, url + path, job_id)


@pytest.mark.filterwarnings("ignore:The `root_path` parameter is deprecated")
@pytest.mark.parametrize("told", ["server", "framework"])
async def test_it_works_behind_a_proxy_that_strips_a_prefix(jobs, db, stranger, told):
    [job_id] = await store(db, "failed", 1)
    options = {"server": {}, "framework": {}, told: {"root_path": "/api"}}
    host = in_fastapi("/jobs", dashboard(jobs, auth=lambda request: True), **options["framework"])
    async with jobs, hosted(host, **options["server"]) as url:
        page = await stranger.get(f"{url}/jobs/jobs/{job_id}")
        assert 'href="../static/layout.css"' in page.text
        assert (await stranger.get(f"{url}/jobs/static/layout.css")).status_code == 200
        assert "Retried 1 job." in text_of(await press(stranger, page, "/retry"))


async def test_a_host_that_has_not_connected_is_told_so(jobs, stranger):
    async with hosted(dashboard(jobs, auth=lambda request: True)) as url:
        page = await stranger.get(url)
    assert page.status_code == 503
    assert "jobs.lifespan" in text_of(page)


SERVE = """
import asyncio, sys
from aioqueue import AioQueue
from aioqueue.dashboard import serve
asyncio.run(serve(AioQueue(sys.argv[1]), port=0, read_only=sys.argv[2] == "True"))
"""


@pytest.mark.parametrize(("stop", "read_only"), [(signal.SIGTERM, False), (signal.SIGINT, True)])
async def test_alone_it_serves_loopback_behind_a_secret(dsn, db, launch, stranger, stop, read_only):
    await store(db, "ready", 1)
    program = launch("-c", SERVE, dsn, read_only)
    await program.says("?secret=", timeout=60)
    url, secret = re.search(
        r"(http://127\.0\.0\.1:\d+/)\?secret=(\S{40,})", program.output
    ).groups()

    for query in ({}, {"secret": ""}, {"secret": "é" + secret[1:]}):
        assert (await stranger.get(url, params=query)).status_code == 403
    page = await stranger.get(url, params={"secret": secret})
    assert (page.status_code, page.url) == (200, url)
    assert any(forms_of(page)) != read_only

    program.send(stop)  # with the connection still open
    assert await program.exit_code() == 0
    assert program.output.count("\n") == 1


async def test_a_port_that_cannot_be_used_is_a_clear_error(jobs):
    async with hosted(Starlette()) as url:
        with pytest.raises(ConfigError, match=r"cannot listen on 127\.0\.0\.1"):
            await serve(jobs, port=int(url.rpartition(":")[2]))
    with pytest.raises(ConfigError, match="port must be"):
        await serve(jobs, port=70_000)
