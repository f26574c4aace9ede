import pytest

from aioqueue import AioQueue, enqueue
from tests.cli.shell import Shell


@pytest.fixture
def offline(tmp_path):
    """A shell with no database."""
    shell = Shell(tmp_path, dsn="")
    yield shell
    shell.close()


@pytest.fixture
def shell(tmp_path, dsn):
    shell = Shell(tmp_path, dsn)
    yield shell
    shell.close()


@pytest.fixture
async def jobs(dsn):
    async with AioQueue(dsn) as jobs:
        yield jobs


@pytest.fixture
def submit(jobs):
    """Enqueues a task of tests/cli/app.py by its name."""
    return lambda task, /, queue="default", **arguments: enqueue(
        jobs.remote(task, queue=queue), **arguments
    )
