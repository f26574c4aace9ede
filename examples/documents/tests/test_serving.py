"""Here the service and its partner run under uvicorn, as in the README."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from examples.documents.queue import jobs
from examples.documents.tasks import ingest


@contextmanager
def serving(factory):
    """Requests wait at the socket until the server is up."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = "--factory", "--fd", str(listener.fileno()), "--log-level", "warning"
        command = sys.executable, "-m", "uvicorn", f"examples.documents.{factory}", *options
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


@pytest.fixture
async def client(database, monkeypatch):
    with serving("partner:create_partner") as partner_url:
        monkeypatch.setenv("DOCUMENTS_PARTNER_URL", partner_url)
        with serving("app:create_app") as url:
            async with httpx.AsyncClient(base_url=url, timeout=60) as client:
                yield client


async def upload(client, tenant, count):
    files = [("files", (f"{number}.txt", f"Text {number}")) for number in range(count)]
    response = await client.post("/documents", files=files, headers={"X-Tenant": tenant})
    return response.raise_for_status().json()


async def follow(client, tenant, document_id):
    url = f"/documents/{document_id}/progress"
    async with client.stream("GET", url, headers={"X-Tenant": tenant}) as events:
        return [
            json.loads(line.removeprefix("data:"))
            async for line in events.aiter_lines()
            if line.startswith("data:")
        ]


async def test_one_tenants_20_000_files_do_not_hold_up_anothers_one(client):
    await jobs.admin.pause("default")
    for _ in range(20):
        await upload(client, "acme", 1000)
    await jobs.admin.resume("default")

    (document_id,) = await upload(client, "globex", 1)
    updates = await follow(client, "globex", document_id)

    assert updates[-1] == {"state": "finished", "stage": "indexed"}
    stages = [None, "parsing", "embedding", "indexing", "indexed"]
    seen = [stages.index(each["stage"]) for each in updates]
    assert seen == sorted(seen) and seen[0] < seen[-1]
    finished = await jobs.admin.list(task=ingest.name, state="finished", limit=2000)
    assert len(finished) < 2000
