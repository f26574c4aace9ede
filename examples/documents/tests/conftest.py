import asyncio
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config

from examples.documents.queue import jobs


@pytest.fixture
def aioqueue_app():
    return jobs


@pytest.fixture
def alembic():
    return Config(Path(__file__).parents[1] / "alembic.ini")


@pytest.fixture
async def database(job_queue, alembic, monkeypatch):
    """The queue's throwaway database, with the service's tables."""
    monkeypatch.setenv("DOCUMENTS_DATABASE_URL", job_queue.dsn)
    await asyncio.to_thread(command.upgrade, alembic, "head")
