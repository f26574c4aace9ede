"""`alembic upgrade head` brings both the queue's schema and the service's tables up to date."""

import asyncio

from alembic import context
from sqlalchemy import Connection

from examples.documents.dependencies import engine_for
from examples.documents.models import Base
from examples.documents.queue import configure_queue, jobs
from examples.documents.settings import Settings, get_settings


def run_revisions(connection: Connection) -> None:
    context.configure(connection, target_metadata=Base.metadata)
    context.run_migrations()


async def migrate(settings: Settings) -> None:
    configure_queue(settings)
    await jobs.migrate()
    engine = engine_for(settings)
    async with engine.begin() as connection:
        await connection.run_sync(run_revisions)
    await engine.dispose()


asyncio.run(migrate(get_settings()))
