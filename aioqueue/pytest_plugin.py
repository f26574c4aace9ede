"""The `job_queue` fixture. pytest loads this module by itself."""

import os
from collections.abc import AsyncIterator, Iterator
from importlib import import_module
from importlib.util import find_spec

import pytest

from aioqueue._api.app import AioQueue
from aioqueue.testing import Sandbox, sandbox

# pytest-asyncio's strict mode only runs fixtures of its own kind; anyio's plugin runs plain ones.
_async_fixture = import_module(
    "pytest_asyncio" if find_spec("pytest_asyncio") else "pytest"
).fixture


@pytest.fixture
def aioqueue_app() -> AioQueue:
    """Override this to return your app."""
    pytest.fail("Define a fixture named aioqueue_app that returns your AioQueue", pytrace=False)


@pytest.fixture(scope="session")
def aioqueue_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The DSN of the server that the tests' databases are made on."""
    if dsn := os.environ.get("AIOQUEUE_TEST_DSN"):
        yield dsn
        return
    from aioqueue._store.connection.embedded import EmbeddedServer  # needs POSIX, unlike the rest

    server = EmbeddedServer(tmp_path_factory.mktemp("aioqueue"))
    try:
        yield server.join()
    finally:
        server.leave()


@_async_fixture  # type: ignore[untyped-decorator]
async def job_queue(aioqueue_app: AioQueue, aioqueue_server: str) -> AsyncIterator[Sandbox]:
    """The app, connected to a new database for the length of one test."""
    async with sandbox(aioqueue_app, aioqueue_server) as queue:
        yield queue
