"""No-op jobs with one option each, through each way of enqueueing and then through a worker."""

import secrets
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import SecretStr

from aioqueue import Call, Depends, Task, enqueue
from benchmarks.checks import expect_rows
from benchmarks.database import connected
from benchmarks.scenario import Figure, Trial, expect
from benchmarks.wide.rig import Rig, from_callers, rate

CALLERS = 64
# The shares of the jobs that are also enqueued one by one.
CONCURRENT_SHARE, SINGLE_SHARE = 0.3, 0.02
HOUR = 3600


async def plain(trial: Trial, **options: Any) -> list[Figure]:
    rig = Rig(trial)
    return await _exercise(trial, rig, _numbered(rig, **options))


async def unused_expiry(trial: Trial) -> list[Figure]:
    return await plain(trial, expires=HOUR)


async def unused_failure_handler(trial: Trial) -> list[Figure]:
    rig = Rig(trial)

    @rig.jobs.task(name="handler")
    async def handler(number: int) -> None:
        rig.ran(number)  # a second run of the number, which the drain's check refuses

    return await _exercise(trial, rig, _numbered(rig, on_failure=handler))


async def context(trial: Trial, variables: int, length: int) -> list[Figure]:
    values = {ContextVar[str](f"variable_{n}"): _random_text(length) for n in range(variables)}
    rig = Rig(trial, context=list(values))

    @rig.jobs.task(name="numbered")
    async def numbered(number: int) -> None:
        rig.ran(number)
        expect("context", all(each.get() == value for each, value in values.items()), True)

    tokens = [variable.set(value) for variable, value in values.items()]
    filled = await rig.fill(numbered.prepare)
    for token in tokens:  # or the worker would inherit them
        token.var.reset(token)
    drained = await rig.drain()
    for variable, value in values.items():
        variable.set(value)
    return [filled, *await _one_by_one(trial, rig, numbered), drained]


async def before_enqueue(trial: Trial) -> list[Figure]:
    rig = Rig(trial)
    seen = 0

    @rig.jobs.before_enqueue
    def count(call: Call[Any]) -> None:
        nonlocal seen
        seen += 1

    figures = await _exercise(trial, rig, _numbered(rig))
    expect("calls seen", seen, await _stored(rig))
    return figures


async def dependencies(trial: Trial, depth: int) -> list[Figure]:
    """A chain of generators, each of which depends on the one before."""
    rig = Rig(trial)
    closed = 0

    async def innermost() -> AsyncIterator[int]:
        nonlocal closed
        yield 1
        closed += 1

    def around(inner: Any) -> Any:
        async def outer(level: Annotated[int, Depends(inner)]) -> AsyncIterator[int]:
            yield level + 1

        return outer

    chain = innermost
    for _ in range(depth - 1):
        chain = around(chain)
    supplied = Depends(chain)

    @rig.jobs.task(name="numbered")
    async def numbered(number: int, level: int = supplied) -> None:
        rig.ran(number)
        expect("depth", level, depth)

    figures = await _exercise(trial, rig, numbered)
    expect("clean-ups", closed, trial.size)
    return figures


async def secret(trial: Trial, length: int) -> list[Figure]:
    rig = Rig(trial, secret_keys=[secrets.token_urlsafe(32)])
    text = _random_text(length)

    @rig.jobs.task(name="numbered")
    async def numbered(number: int, token: SecretStr) -> None:
        rig.ran(number)
        expect("secret", token.get_secret_value() == text, True)

    figures = await _exercise(trial, rig, numbered, SecretStr(text))
    exposed = f"SELECT FROM aioqueue.jobs WHERE strpos(arguments::text, '{text[:20]}') > 0"
    async with connected(trial.direct_dsn) as database:
        await expect_rows(database, "secrets in the clear", exposed, 0)
    return figures


def _numbered(rig: Rig, **options: Any) -> Task[[int], None]:
    @rig.jobs.task(name="numbered", **options)
    async def numbered(number: int) -> None:
        rig.ran(number)

    return numbered


def _random_text(length: int) -> str:
    """Random, or PostgreSQL would compress it away."""
    return secrets.token_urlsafe(length)[:length]


async def _exercise(trial: Trial, rig: Rig, task: Task[..., Any], *extra: object) -> list[Figure]:
    filled = await rig.fill(lambda number: task.prepare(number, *extra))
    drained = await rig.drain()
    return [filled, *await _one_by_one(trial, rig, task, *extra), drained]


async def _one_by_one(trial: Trial, rig: Rig, task: Task[..., Any], *extra: object) -> list[Figure]:
    """After the drain, so that these jobs are only stored."""
    figures, stored = [], trial.size
    for label, callers, share in [
        (f"enqueue, {CALLERS} callers", CALLERS, CONCURRENT_SHARE),
        ("enqueue, one caller", 1, SINGLE_SHARE),
    ]:
        count = max(1, round(trial.size * share))
        async with rig.jobs:
            seconds = await from_callers(callers, lambda n: enqueue(task, n, *extra), range(count))
        figures.append(rate(label, count, seconds))
        stored += count
    expect("jobs stored", await _stored(rig), stored)
    return figures


async def _stored(rig: Rig) -> int:
    async with rig.jobs:
        return await rig.jobs.admin.count()
