"""The host's loop has a task factory of its own."""

import asyncio

import pytest

from aioqueue import current_job, enqueue, step


@pytest.fixture
async def use_factory():
    loop = asyncio.get_running_loop()
    yield loop.set_task_factory
    loop.set_task_factory(None)


async def test_a_workflow_runs_on_a_loop_that_starts_tasks_eagerly(jobs, use_factory):
    use_factory(asyncio.eager_task_factory)

    @jobs.task
    async def double(n: int) -> int:
        await step.sleep("pause", 0.01)
        await current_job().progress(1)
        return 2 * n

    async with jobs.running():
        made = await asyncio.gather(*(enqueue(double, n) for n in range(3)))
        assert [await job.result(30) for job in made] == [0, 2, 4]


async def test_each_job_is_a_task_of_the_hosts_factory(jobs, use_factory):
    """Tracing libraries give each task a scope in this way."""

    class HostTask(asyncio.Task):
        pass

    use_factory(lambda loop, work, **options: HostTask(work, loop=loop, **options))

    @jobs.task
    async def is_the_hosts() -> bool:
        return isinstance(asyncio.current_task(), HostTask)

    async with jobs.running():
        assert await (await enqueue(is_the_hosts)).result(30)
