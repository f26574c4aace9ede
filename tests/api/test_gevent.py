"""enqueue_sync in a web server whose threads are greenlets."""

import asyncio

import httpx
import pytest

from tests.support.programs import ROOT
from tests.support.server import free_port

APP = """
import asyncio
from aioqueue import AioQueue, enqueue_sync

task = AioQueue().remote("greet")

def app(environ, start_response):
    job = enqueue_sync(task)
    assert asyncio._get_running_loop() is None  # or Django's ORM would refuse to work
    start_response("200 OK", [])
    return [str(job.id).encode()]
"""


@pytest.mark.parametrize("options", [[], ["--preload"]])
async def test_gunicorn_s_gevent_worker(dsn, db, launch, tmp_path, options):
    (tmp_path / "web.py").write_text(APP)
    address = f"127.0.0.1:{free_port()}"
    server = launch(
        *("-m", "gunicorn", "-k", "gevent", "-b", address, "--no-control-socket", *options),
        "web:app",
        env={"AIOQUEUE_DSN": dsn, "PYTHONPATH": str(ROOT)},
        cwd=tmp_path,
    )
    await server.says("Booting worker")
    async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
        answers = await asyncio.gather(*(client.get(f"http://{address}") for _ in range(50)))
    stored = await db.fetch("SELECT id FROM aioqueue.job_states ORDER BY id")
    assert sorted(each.raise_for_status().json() for each in answers) == [id for (id,) in stored]
    server.process.terminate()
    assert await server.exit_code() == 0
    assert "Traceback" not in server.output
