"""Each line that ends in a comment must be a type error, and no other may."""

import re

PROGRAM = """
from typing import Any, assert_type
from uuid import UUID, uuid4
from aioqueue import AioQueue, Job, JobFailedError, Retry, events, step
from aioqueue import enqueue, enqueue_many, enqueue_sync

jobs = AioQueue()

@jobs.task(queue="mail", retry=Retry())
async def send(order: UUID, *, locale: str = "en") -> int:
    return 1

@jobs.task
def render(page: int) -> str:
    return ""

@jobs.on(events.JobFailed)
@jobs.on(events.JobRetried)
async def alert(event: events.JobSettled) -> None: ...

@jobs.on(events.JobFailed)  # another kind of event
def count(event: events.JobStarted) -> None: ...

Retry(wait=lambda attempt: attempt * 2)
Retry(wait=lambda attempt, error: error.retry_after)

async def main() -> None:
    assert_type(await enqueue(send, uuid4(), locale="fr"), Job[int])
    assert_type(await (await enqueue(render.using(delay=1), 1)).result(), str)
    assert_type(await enqueue_many([send.prepare(uuid4())]), list[Job[int]])
    assert_type(enqueue_sync(render, page=1), Job[str])
    assert_type(await send(uuid4()), int)
    assert_type(render(1), str)
    await enqueue_many([send.prepare(uuid4()), render.prepare(1)])
    await enqueue(jobs.remote("billing.charge"), order=7)
    await enqueue(send, "not a UUID")  # wrong type
    await enqueue(send)  # missing
    await enqueue(send.using(priority=1), uuid4(), language="fr")  # unknown
    render.prepare("1")  # wrong type
    enqueue_sync(render, 1, 2)  # too many
    await enqueue(main)  # not a task
    jobs.task(queues="mail")  # unknown option

approved, poked = jobs.signal("approved", bool), jobs.signal("poked")
scored = jobs.signal("scored", list[int])

async def charge(order: UUID, *, tip: int = 0) -> float:
    return 1.0

async def workflow(order: UUID) -> None:
    assert_type(await step.run("a", charge, order, tip=1), float)
    assert_type(await step.run("a", render, 1), str)
    assert_type(await step.run("a", send, order), int)
    assert_type(await step.run("a", uuid4), UUID)
    assert_type(await step.wait("a", approved, order, timeout=60), bool)
    assert_type(await step.wait("a", scored, 7), list[int])
    assert_type(await step.wait("a", poked, 7), Any)
    assert_type(await step.call("a", send.prepare(order)), int)
    assert_type(await step.gather("a", map(render.prepare, [1])), list[str])
    assert_type(
        await step.gather("a", [send.prepare(order)], return_exceptions=True),
        list[int | JobFailedError],
    )
    assert_type((await step.cursor("a", order)).value, UUID)
    await step.gather("a", [send.prepare(order), render.prepare(1)])
    await step.wait_any("a", [(approved, order), (scored, 7)])
    await approved.send(order, True)
    await poked.send(order)
    await step.run("a", charge, "not a UUID")  # wrong type
    await step.run("a", charge)  # missing
    await step.run("a", charge(order))  # already called
    await step.sleep("a", "1h")  # not a duration
    await step.wait("a", "approved", order)  # not a signal
    await step.call("a", send)  # not prepared
    await step.gather("a", [send(order)])  # called
    await (await step.cursor("a", 0)).save("one")  # another type
    await approved.send(order, "yes")  # wrong type
    await approved.send(order)  # no value

def workflow_in_thread(order: UUID) -> None:
    assert_type(step.run_sync("a", charge, order), float)
    assert_type(step.run_sync("a", render, 1), str)
    assert_type(step.wait_sync("a", approved, order), bool)
    assert_type(step.call_sync("a", send.prepare(order)), int)
    assert_type(step.gather_sync("a", [render.prepare(1)]), list[str])
    poked.send_sync(order)
    step.run_sync("a", render, "1")  # wrong type
    approved.send_sync(order, "yes")  # wrong type
    approved.send_sync(order)  # no value

@jobs.chunked(size=10, queue="api")
async def embed(texts: list[str], model: str = "small") -> list[bytes]:
    return []

@jobs.chunked()
def parse(texts: list[str]) -> list[int | Exception]:
    return []

@jobs.chunked()
async def index(ids: list[int]) -> None: ...

@jobs.chunked()  # it takes no list
async def single(text: str) -> None: ...

async def in_chunks() -> None:
    assert_type(await enqueue(embed, "one", model="large"), Job[bytes])
    assert_type(await enqueue(parse.using(delay=1), "one"), Job[int])
    assert_type(await enqueue(index, 1), Job[None])
    assert_type(await step.gather("a", map(embed.prepare, ["one"])), list[bytes])
    await embed(["one"])
    await enqueue(embed, ["one"])  # a job is one item
    await enqueue(embed, "one", model=1)  # wrong type
    await embed("one")  # a direct call takes the list
"""


async def test_a_wrong_argument_is_a_type_error(tmp_path, launch):
    (tmp_path / "program.py").write_text(PROGRAM)
    mypy = launch("-m", "mypy", "--strict", tmp_path / "program.py")
    await mypy.exit_code(timeout=110)
    flagged = {int(line) for line in re.findall(r"program\.py:(\d+): error", mypy.output)}
    assert flagged == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if "  # " in line}, (
        mypy.output
    )
