"""What happens to a document. `fair=` has the tenants take turns at every stage."""

from uuid import UUID

import httpx
from fastapi import Depends
from sqlalchemy import update
from sqlalchemy.ext.asyncio import AsyncSession

from aioqueue import JobFailedError, Rate, Retry, Snooze, current_job, enqueue, step
from examples.documents.dependencies import get_content, get_partner, get_session
from examples.documents.models import Document, Passage
from examples.documents.parser import split_into_passages
from examples.documents.queue import jobs


@jobs.task(fair="{tenant}", queue="parsing", process=True, timeout=5, retry=Retry(on=OSError))
def parse(tenant: str, document_id: UUID, content: bytes = Depends(get_content)) -> list[str]:
    """Runs in a child process, which is killed at the timeout."""
    return split_into_passages(content)


@jobs.chunked(size=100, within=0.2, fair="{tenant}", rate=Rate(20, per=1), retry=Retry())
async def embed(
    texts: list[str],
    tenant: str,
    partner: httpx.AsyncClient = Depends(get_partner, scope="lifespan"),
) -> list[list[float]]:
    """Each job is one text. Up to 100 share a request, and the rate counts requests."""
    response = await partner.post("/embeddings", json={"tenant": tenant, "texts": texts})
    if response.status_code == 429:
        raise Snooze(float(response.headers["Retry-After"]), whole_rate=True)
    vectors: list[list[float]] = response.raise_for_status().json()
    return vectors


@jobs.task(fair="{tenant}", retry=Retry())
async def notify(
    tenant: str,
    document_id: UUID,
    status: str,
    partner: httpx.AsyncClient = Depends(get_partner, scope="lifespan"),
) -> None:
    response = await partner.post(
        "/notifications",
        json={"tenant": tenant, "document_id": str(document_id), "status": status},
        headers={"Idempotency-Key": str(current_job().id)},  # a retry has the same id
    )
    response.raise_for_status()


@jobs.task(fair="{tenant}", retry=Retry())
async def give_up(
    tenant: str, document_id: UUID, session: AsyncSession = Depends(get_session)
) -> None:
    cause = current_job().cause
    problem = cause.errors[-1].message if cause else None
    async with session.begin():
        if await step.once("record", conn=session):
            await conclude(session, tenant, document_id, "failed", problem)


@jobs.task(
    fair="{tenant}",
    retry=[Retry(on=JobFailedError, attempts=1), Retry()],  # a child has had its own retries
    on_failure=give_up,
)
async def ingest(
    tenant: str, document_id: UUID, session: AsyncSession = Depends(get_session)
) -> None:
    """Holds no slot while its children run. It starts again from the top after each wait."""
    job = current_job()
    await job.progress(0, 3, "parsing")
    texts = await step.call("parse", parse.prepare(tenant, document_id))

    await job.progress(1, 3, "embedding")
    vectors = await step.gather("embed", [embed.prepare(text, tenant) for text in texts])

    await job.progress(2, 3, "indexing")
    async with session.begin():
        if await step.once("index", conn=session):  # false once this transaction has committed
            session.add_all(
                Passage(document_id=document_id, text=text, vector=vector)
                for text, vector in zip(texts, vectors, strict=True)
            )
            await conclude(session, tenant, document_id, "indexed")
    await job.progress(3, 3, "indexed")


async def conclude(
    session: AsyncSession, tenant: str, document_id: UUID, status: str, problem: str | None = None
) -> None:
    change = update(Document).filter_by(id=document_id).values(status=status, problem=problem)
    await session.execute(change)
    await enqueue(notify.using(conn=session), tenant, document_id, status)
