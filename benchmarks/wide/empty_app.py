"""The least that `aioqueue run` can be given."""

from aioqueue import AioQueue

jobs = AioQueue()


@jobs.task
async def nothing() -> None: ...
