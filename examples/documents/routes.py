from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated
from uuid import UUID, uuid7

from fastapi import APIRouter, Depends, Header, HTTPException, UploadFile
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from aioqueue import JobNotFoundError, enqueue_many
from examples.documents.dependencies import get_session
from examples.documents.models import Document, Passage
from examples.documents.queue import jobs, request_id
from examples.documents.tasks import ingest

# A real service would get the tenant from the caller's credentials.
Tenant = Annotated[str, Header(alias="X-Tenant", pattern=r"^[a-z0-9-]{1,40}$")]
# Closed when the route returns, so that a stream of events holds no connection.
Session = Annotated[AsyncSession, Depends(get_session, scope="function")]


async def set_request_id(x_request_id: Annotated[str, Header(max_length=100)] = "") -> None:
    request_id.set(x_request_id or str(uuid7()))


async def find_document(document_id: UUID, tenant: Tenant, session: Session) -> Document:
    document = await session.scalar(select(Document).filter_by(id=document_id, tenant=tenant))
    if document is None:
        raise HTTPException(404)
    return document


OwnDocument = Annotated[Document, Depends(find_document)]

router = APIRouter(prefix="/documents", dependencies=[Depends(set_request_id)])


class Summary(BaseModel):
    name: str
    status: str
    problem: str | None
    passages: list[str]


class Update(BaseModel):
    state: str
    stage: str | None


@router.post("", status_code=202)
async def upload(files: list[UploadFile], tenant: Tenant, session: Session) -> list[UUID]:
    ids = [uuid7() for _ in files]
    enqueued = await enqueue_many([ingest.prepare(tenant, each) for each in ids], conn=session)
    for document_id, file, job in zip(ids, files, enqueued, strict=True):
        name, content = file.filename or "", await file.read()
        session.add(
            Document(id=document_id, tenant=tenant, name=name, content=content, job_id=job.id)
        )
    await session.commit()  # the documents and their jobs, or neither
    return ids


@router.get("/{document_id}")
async def show(document: OwnDocument, session: Session) -> Summary:
    passages = select(Passage.text).filter_by(document_id=document.id).order_by(Passage.id)
    return Summary(
        name=document.name,
        status=document.status,
        problem=document.problem,
        passages=list(await session.scalars(passages)),
    )


@router.get("/{document_id}/progress", response_class=EventSourceResponse)
async def follow(document: OwnDocument) -> AsyncIterator[Update]:
    with suppress(JobNotFoundError):  # it finished long ago, and has been cleared
        async for info in jobs.job(document.job_id).watch():
            yield Update(state=info.state, stage=info.progress.note if info.progress else None)


@router.delete("/{document_id}", status_code=204)
async def delete(document: OwnDocument, session: Session) -> None:
    await jobs.job(document.job_id).cancel(conn=session)  # and its children, even a hung parser
    await session.delete(document)
    await session.commit()
