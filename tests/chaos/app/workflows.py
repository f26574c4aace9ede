"""Jobs with steps. Each notes when a step's work is done, and what the step gives on every run."""

import asyncio
import itertools
import random

from pydantic import SecretStr

from aioqueue import JobFailedError, Snooze, Unique, step
from tests.chaos.app import tasks
from tests.chaos.app.options import SECRET
from tests.chaos.app.recording import (
    DATABASE_ERRORS,
    did,
    jobs,
    origin,
    recorded,
    task,
    transaction,
)

SLEEP = 0.5
SIGNAL_TIMEOUT = 0.3
CHILDREN = 3
ITEMS = 6
LAST = 0
"""The value of the signal that ends a `listening` job."""
PAYMENTS = "CREATE TABLE payments (job_id bigint NOT NULL)"

message = jobs.signal("message", int)


def draw(name) -> SecretStr:
    """No two calls give the same."""
    did("worked", name)
    return SecretStr(f"{SECRET} {random.random()}")


async def draw_slowly(name) -> SecretStr:
    await asyncio.sleep(0.1)
    return draw(name)


async def run_step(name, function):
    did("gave", name, (await step.run(name, function, name)).get_secret_value())


@task()
async def stepping(token: int, secret: SecretStr) -> None:
    with recorded(token) as job:
        did("carried", [token, SECRET], [origin.get(), secret.get_secret_value()])
        await run_step("first", draw_slowly)
        await step.sleep("pause", SLEEP)
        did("woke")
        await asyncio.gather(run_step("on the loop", draw_slowly), run_step("in a thread", draw))
        await asyncio.sleep(0.1)
        if token % 2 and job.attempt == 1:
            raise ValueError


@task(unique=Unique(during="unfinished"))
async def listening(token: int) -> None:
    with recorded(token):
        for number in itertools.count():
            name, timeout = f"wait {number}", SIGNAL_TIMEOUT if number < 2 else None
            try:
                value = await step.wait(name, message, token, timeout)
            except TimeoutError:
                value = None
            did("gave", name, value)
            if value == LAST:
                return


@task(discard_on=tasks.DoomedError)
async def child(token: int, number: int) -> int:
    with recorded(None, [token, number]) as job:
        did("carried", token, origin.get())
        if number == CHILDREN:
            raise tasks.DoomedError
        if number == 0 and job.attempt == 1:
            raise ValueError
        return token + number


@task()
async def parent(token: int) -> None:
    with recorded(token):
        calls = [child.prepare(token, number) for number in range(CHILDREN)]
        did("got", [token + n for n in range(CHILDREN)], await step.gather("all", calls))
        try:
            ending = await step.call("doomed", child.prepare(token, CHILDREN))
        except JobFailedError:
            ending = "an error"
        did("got", "an error", ending)


@task(unique=Unique(during="unfinished"))
async def guardian(token: int) -> None:
    """Its child only ends if this job's cancellation reaches it."""
    with recorded(token):
        await step.call("ward", tasks.endless.prepare(token))


@task()
async def dependent(token: int) -> None:
    with recorded(token):
        pass


@task()
async def forsaken(token: int) -> None:
    """Depends on a job that will be cancelled."""
    with recorded(token):
        pass


@task()
async def paying(token: int) -> None:
    """Lingers before its commit and after it, so that faults strike at both."""
    with recorded(token) as job:
        try:
            async with transaction() as connection:
                if await step.once("pay", conn=connection):
                    await connection.execute("INSERT INTO payments VALUES ($1)", job.id)
                    await asyncio.sleep(0.2)
                    if token % 3 == job.attempt == 1:
                        raise ValueError
        except DATABASE_ERRORS:
            raise Snooze(0.5) from None
        await asyncio.sleep(0.3)
        if token % 3 == 0 and job.attempt == 1:
            raise ValueError


@task()
async def scanning(token: int) -> None:
    with recorded(token) as job:
        cursor = await step.cursor("place", 0)
        did("resumed", cursor.value)
        for item in range(cursor.value, ITEMS):
            await asyncio.sleep(0.1)
            did("scanned", item)
            await cursor.save(item + 1)
            did("saved", item + 1)
            if item == token % ITEMS and job.attempt == 1:
                raise ValueError
