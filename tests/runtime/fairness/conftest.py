import pytest

from tests.support.turnstile import app_with_slots


@pytest.fixture
def jobs(dsn):
    return app_with_slots(dsn, 8)


@pytest.fixture
def declare(jobs, turnstile):
    async def work(tenant: str, weight: float = 1):
        await turnstile.enter(tenant)

    def declare(name="work", fair="{tenant}", **options):
        return jobs.task(work, name=name, fair=fair, **options)

    return declare
