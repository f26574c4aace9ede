"""Here jobs run only when a test says so."""

import asyncio
from uuid import UUID

import httpx
import pytest
from alembic import command
from fastapi import Depends
from fastapi.testclient import TestClient
from sqlalchemy.ext.asyncio import AsyncSession

from examples.documents.app import create_app
from examples.documents.dependencies import get_engine, get_partner, get_session
from examples.documents.partner import create_partner
from examples.documents.queue import jobs
from examples.documents.tasks import ingest

HANGS_THE_PARSER = b"<" + b"a" * 100


@pytest.fixture
def client(database):
    with TestClient(create_app(), headers={"X-Tenant": "acme"}) as client:
        yield client


@pytest.fixture
async def partner(job_queue):
    transport = httpx.ASGITransport(create_partner())
    async with httpx.AsyncClient(transport=transport, base_url="http://partner") as partner:
        jobs.dependency_overrides[get_partner] = lambda: partner
        yield partner


def upload(client, content, **headers):
    response = client.post("/documents", files={"files": ("a.html", content)}, headers=headers)
    return f"/documents/{response.raise_for_status().json()[0]}"


async def usage_of(partner):
    return (await partner.get("/usage")).json()


async def notified(partner):
    return sorted(each["status"] for each in (await usage_of(partner))["notifications"].values())


async def test_the_migrations_match_the_models(database, alembic):
    await asyncio.to_thread(command.check, alembic)


async def test_a_document_is_indexed_despite_a_429(client, partner, job_queue):
    texts = [f"Passage {number}" for number in range(150)]
    content = "\n\n".join(f"<p>{text}</p>" for text in texts).encode()
    document = upload(client, content, **{"X-Request-ID": "r-1"})
    await job_queue.assert_enqueued(ingest, "acme", UUID(document.rpartition("/")[2]))

    ran = await job_queue.run(delayed=True)

    summary, usage = client.get(document).json(), await usage_of(partner)
    assert (summary["status"], summary["passages"]) == ("indexed", texts)
    assert usage["refusals"] == 1
    assert sorted(len(each["texts"]) for each in usage["requests"]) == [50, 100]
    assert await notified(partner) == ["indexed"]
    assert all(info.context == {"request_id": "r-1"} and not info.errors for info in ran)


async def test_a_run_that_fails_after_its_commit_indexes_and_notifies_once(
    client, partner, job_queue
):
    faults = [ConnectionResetError()]

    async def get_fragile_session(engine=Depends(get_engine, scope="lifespan")):
        async with AsyncSession(engine) as session:
            yield session
        if faults:
            raise faults.pop()

    jobs.dependency_overrides[get_session] = get_fragile_session
    document = upload(client, b"One\n\nTwo")

    ingested, *_ = await job_queue.run(delayed=True)

    assert [error.type for error in ingested.errors] == ["ConnectionResetError"]
    assert client.get(document).json()["passages"] == ["One", "Two"]
    assert await notified(partner) == ["indexed"]


async def test_files_that_hang_or_break_the_parser_fail_alone(client, partner, job_queue):
    documents = [upload(client, each) for each in (HANGS_THE_PARSER, b"\xff", b"Fine")]

    await job_queue.run(delayed=True, raise_failures=False)

    hung, broken, fine = [client.get(each).json() for each in documents]
    assert hung["status"] == "failed" and "timeout of 5 seconds" in hung["problem"]
    assert broken["status"] == "failed" and "UnicodeDecodeError" in broken["problem"]
    assert fine["status"] == "indexed"
    assert await notified(partner) == ["failed", "failed", "indexed"]


async def test_only_its_tenant_can_see_or_delete_a_document(client, job_queue):
    document, stranger = upload(client, b"Private"), {"X-Tenant": "globex"}
    assert client.get(document, headers=stranger).status_code == 404
    assert client.get(f"{document}/progress", headers=stranger).status_code == 404
    assert client.delete(document, headers=stranger).status_code == 404

    assert client.delete(document).status_code == 204

    assert await job_queue.run() == []
    assert client.get(document).status_code == 404
