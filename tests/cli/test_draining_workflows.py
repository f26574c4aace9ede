"""`run --drain` with jobs that are suspended."""

from aioqueue import enqueue

WORKFLOW = """
    from aioqueue import step

    approved = jobs.signal("approved", int)

    @jobs.task(name="double")
    async def double(number: int) -> int:
        return 2 * number

    @jobs.task(name="total")
    async def total() -> int:
        count = await step.wait("approval", approved, "order", timeout=3600)
        first = await step.call("first", double.prepare(count))
        return sum(await step.gather("rest", [double.prepare(n) for n in range(first)]))

    @jobs.task(name="nap")
    async def nap() -> None:
        await step.sleep("nap", 3600)
"""


async def test_a_drain_leaves_what_waits_and_runs_what_can_go_on(shell, jobs, submit):
    drain = "run", shell.app_with(WORKFLOW), "--drain", "--concurrency", 1
    total, nap = await submit("total"), await submit("nap")
    dependent = await enqueue(jobs.remote("double").using(after=[total]), number=4)
    assert (await shell(*drain)).status == 0
    assert await jobs.admin.count(state="suspended") == 3

    await jobs.signal("approved").send("order", 5)
    assert (await shell(*drain)).status == 0
    assert [await total.result(0), await dependent.result(0)] == [90, 8]
    assert [info.id for info in await jobs.admin.list(state="suspended")] == [nap.id]
