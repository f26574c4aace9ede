"""Each line that ends in a comment must be a type error, and no other may."""

import re

PROGRAM = """
from typing import assert_type
from uuid import UUID, uuid4
from aioqueue import AioQueue, Job, Retry, enqueue, enqueue_many, enqueue_sync, events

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
"""


async def test_a_wrong_argument_is_a_type_error(tmp_path, launch):
    (tmp_path / "program.py").write_text(PROGRAM)
    mypy = launch("-m", "mypy", "--strict", tmp_path / "program.py")
    await mypy.exit_code(timeout=110)
    flagged = {int(line) for line in re.findall(r"program\.py:(\d+): error", mypy.output)}
    assert flagged == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if "  # " in line}
