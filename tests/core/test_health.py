from aioqueue.records import Health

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
