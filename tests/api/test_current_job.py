from decimal import Decimal

from aioqueue import Depends, enqueue


async def test_middleware_reads_the_arguments_with_their_types_and_defaults(jobs):
    seen = []

    @jobs.around
    async def audit(job, call_next):
        seen.append(dict(job.arguments))
        job.arguments["tags"].append("changed")
        return await call_next()

    @jobs.task
    async def charge(amount: Decimal, tags: list[str], currency: str = "EUR", db=Depends(dict)):  # noqa: B008
        return tags

    async with jobs.running():
        job = await enqueue(charge, Decimal("1.10"), [])
        assert await job.result(timeout=30) == []
    assert seen == [{"amount": Decimal("1.10"), "tags": ["changed"], "currency": "EUR"}]
