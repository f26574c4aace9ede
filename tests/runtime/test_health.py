import anyio
import pytest

from aioqueue._core.records import Health

READY = Health(live=True, ready=True, problems=[])
NOT_CONNECTED = Health(live=True, ready=False, problems=["not connected"])


async def test_an_app_that_only_enqueues_is_ready_while_connected(jobs):
    async with jobs:
        assert jobs.health() == READY
        async with jobs.running():
            assert jobs.health() == READY
        assert jobs.health() == READY
    assert jobs.health() == NOT_CONNECTED


async def test_a_connected_app_is_not_ready_while_its_roles_are_starting(jobs):
    @jobs.resources
    async def health_at_the_start():
        seen.append(jobs.health())
        yield

    seen = []
    async with jobs, jobs.running():
        assert seen == [Health(live=True, ready=False, problems=["starting"])]


async def test_an_app_whose_resources_have_failed_is_not_live(jobs):
    may_fail = anyio.Event()

    async def refresh_tokens():
        await may_fail.wait()
        raise KeyError

    @jobs.resources
    async def background():
        async with anyio.create_task_group() as group:
            group.start_soon(refresh_tokens)
            yield

    with pytest.raises(ExceptionGroup):
        async with jobs.lifespan():
            may_fail.set()
            await anyio.sleep_forever()
    assert not jobs.health().live
