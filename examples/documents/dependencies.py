"""What routes and tasks are given. Both take the same `Depends`."""

from collections.abc import AsyncIterator
from uuid import UUID

import httpx
from fastapi import Depends
from sqlalchemy import select
from sqlalchemy.ext.asyncio import (
    AsyncEngine,
    AsyncSession,
    create_async_engine,
)

from examples.documents.models import Document
from examples.documents.settings import Settings, get_settings


async def get_engine(
    settings: Settings = Depends(get_settings, scope="lifespan"),
) -> AsyncIterator[AsyncEngine]:
    engine = engine_for(settings)
    yield engine
    await engine.dispose()


def engine_for(settings: Settings) -> AsyncEngine:
    return create_async_engine("postgresql+asyncpg://", connect_args={"dsn": settings.database_url})


async def get_session(
    engine: AsyncEngine = Depends(get_engine, scope="lifespan"),
) -> AsyncIterator[AsyncSession]:
    async with AsyncSession(engine, expire_on_commit=False) as session:
        yield session


async def get_content(
    document_id: UUID, engine: AsyncEngine = Depends(get_engine, scope="lifespan")
) -> bytes:
    """`document_id` is the task's argument of that name."""
    async with engine.connect() as connection:
        found = await connection.execute(select(Document.content).filter_by(id=document_id))
        return found.scalar_one()


async def get_partner(
    settings: Settings = Depends(get_settings, scope="lifespan"),
) -> AsyncIterator[httpx.AsyncClient]:
    async with httpx.AsyncClient(base_url=settings.partner_url) as client:
        yield client
