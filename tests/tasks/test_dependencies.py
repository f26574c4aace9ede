"""Parameters that the worker supplies."""

import asyncio
import functools
import threading
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated

import anyio
import fastapi
import pytest
from fastapi.security import HTTPBearer
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from aioqueue import (
    AioQueue,
    ConfigError,
    Depends,
    EnqueueError,
    Limit,
    Retry,
    Snooze,
    current_job,
    enqueue,
    enqueue_many,
    events,
)
from aioqueue.testing import sandbox
from tests.support.waiting import reaches, until

either_task = pytest.mark.parametrize(
    "task_is_async", [True, False], ids=["async task", "def task"]
)
either_dependency = pytest.mark.parametrize("is_async", [True, False], ids=["async", "plain"])


def shaped(function, is_async):
    """The same plain function, or an async one with its signature."""

    @functools.wraps(function)
    async def awaited(**arguments):
        return function(**arguments)

    return awaited if is_async else function


def generator_of(manager, is_async):
    def plain():
        with manager() as value:
            yield value

    async def awaited():
        with manager() as value:
            yield value

    return awaited if is_async else plain


def recording(log, name, is_async):
    @contextmanager
    def manager():
        log.append(f"open {name}")
        try:
            yield name
        except BaseException as error:  # swallowed, which must change nothing
            log.append(f"{name} saw {type(error).__name__}")
        else:
            log.append(f"close {name}")

    return generator_of(manager, is_async)


async def result_of(task, *args, **kwargs):
    return await (await enqueue(task, *args, **kwargs)).result(30)


async def test_a_route_and_a_task_share_a_session_dependency(jobs, dsn, db):
    await db.execute("CREATE TABLE notes (id integer UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    engine = create_async_engine(dsn.replace("postgresql:", "postgresql+asyncpg:"))

    async def get_session():
        async with AsyncSession(engine) as session, session.begin():
            yield session

    Session = Annotated[AsyncSession, fastapi.Depends(get_session)]

    @jobs.task(unique=True, limit=Limit(1, key="{note}"))
    async def write(session: Session, note: int, fails: bool = False):
        await session.execute(text(f"INSERT INTO notes VALUES ({note})"))
        assert not fails

    async with jobs.running():
        assert (await reaches(await enqueue(write, 1), "finished")).arguments == {"note": 1}
        await reaches(await enqueue(write, 2, True), "failed")
        at_commit = await reaches(await enqueue(write, 1), "failed")
    await engine.dispose()
    assert at_commit.errors[0].type == "IntegrityError"
    assert await db.fetchval("SELECT array_agg(id) FROM notes") == [1]


@either_task
@either_dependency
@pytest.mark.parametrize("depends", [Depends, fastapi.Depends])
async def test_nested_and_cached_for_one_run(jobs, depends, task_is_async, is_async):
    numbers = iter(range(100))
    number = shaped(lambda: next(numbers), is_async)

    def nested(n=depends(number)):
        return n

    def task(a=depends(number), b=depends(nested), c=depends(number, use_cache=False)):
        return [a, b, c]

    task = jobs.task(shaped(task, task_is_async))
    async with jobs.running():
        assert [await result_of(task), await result_of(task)] == [[0, 0, 1], [2, 2, 3]]


@either_task
@either_dependency
@pytest.mark.parametrize("error", [KeyError, SystemExit, functools.partial(Snooze, 0)])
async def test_generators_see_the_error_and_cannot_swallow_it(jobs, error, task_is_async, is_async):
    log, errors = [], [error()]
    outer, inner = recording(log, "a", is_async), recording(log, "b", not is_async)

    def task(a=Depends(outer), b=Depends(inner)):
        if errors:
            raise errors.pop()
        return a + b

    kind = type(errors[0]).__name__
    task = jobs.task(shaped(task, task_is_async), retry=Retry(on=BaseException, wait=0))
    async with jobs.running():
        assert await result_of(task) == "ab"
    opening = ["open a", "open b"]
    assert log == [*opening, f"b saw {kind}", f"a saw {kind}", *opening, "close b", "close a"]


@either_task
@either_dependency
@pytest.mark.parametrize("when", ["opening", "closing"])
async def test_a_dependency_s_error_is_the_job_s(jobs, when, task_is_async, is_async):
    log = []

    @contextmanager
    def broken():
        if when == "closing":
            yield
        raise LookupError(when)

    first, second = recording(log, "a", is_async), generator_of(broken, is_async)
    task = jobs.task(shaped(lambda a=Depends(first), b=Depends(second): None, task_is_async))
    async with jobs.running():
        [error] = (await reaches(await enqueue(task), "failed")).errors
    assert (error.message, log) == (when, ["open a", "a saw LookupError"])
    assert "in broken" in error.traceback


async def test_what_opens_during_a_cancellation_is_closed(jobs):
    log, release = [], threading.Event()

    def slow():
        log.append("opening")
        release.wait(30)
        try:
            yield
        finally:
            log.append("closed")

    @jobs.around
    async def cancelling(job, call_next):
        run = asyncio.ensure_future(call_next())
        await until(lambda: log)
        run.cancel()
        await asyncio.sleep(0)
        release.set()
        await run

    @jobs.task
    async def task(value=Depends(slow)):
        log.append("ran")

    async with jobs.running():
        await reaches(await enqueue(task), "failed")
    assert log == ["opening", "closed"]


@either_dependency
async def test_a_timeout_reaches_the_dependencies(jobs, is_async):
    log = []
    dependency = recording(log, "a", is_async)

    @jobs.task(timeout=0.05)
    async def task(a=Depends(dependency)):
        await asyncio.Event().wait()

    async with jobs.running():
        assert (await reaches(await enqueue(task), "failed")).errors[0].type == "JobTimeoutError"
    assert log == ["open a", "a saw CancelledError"]


@either_task
@either_dependency
async def test_context_variables_pass_both_ways(jobs, task_is_async, is_async):
    variable = ContextVar("variable")

    @contextmanager
    def setting():
        token = variable.set(current_job().id)
        yield
        variable.reset(token)

    dependency = generator_of(setting, is_async)
    task = jobs.task(shaped(lambda _=Depends(dependency): variable.get(), task_is_async))
    async with jobs.running():
        job = await enqueue(task)
        assert await job.result(30) == job.id


async def test_where_the_dependencies_of_a_def_task_run(jobs):
    async def on_the_loop():
        async with anyio.create_task_group():  # must be left by the task that entered it
            yield threading.get_ident()

    @jobs.task
    def task(here=Depends(threading.get_ident), there=Depends(on_the_loop)):
        return [here == threading.get_ident(), there]

    async with jobs.running():
        assert await result_of(task) == [True, threading.get_ident()]


@dataclass
class Shard:
    tenant: str
    size: int = 5


class Greeter:
    async def __call__(self, shard: "Annotated[Shard, Depends()]", unknown: "Missing" = "!"):  # noqa: F821
        yield f"{shard.tenant}{unknown}"


@asynccontextmanager
async def managed(tenant: Annotated[str, fastapi.Path()]):
    yield tenant.upper()


@functools.lru_cache
def cached():
    return "cached"


async def joined(a, b):
    return a + b


async def every_kind(
    late: "DefinedFurtherDown",
    tenant: str = "default",
    shard: Shard = fastapi.Depends(),
    greeting=Depends(Greeter()),
    upper=Depends(managed),
    bound=Depends(functools.partial(joined, "a", b="b")),
    builtin=Depends(dict),
):
    return [late, shard.tenant, shard.size, greeting, upper, bound, builtin]


EARLY = AioQueue()
EVERY_KIND = EARLY.task(every_kind)
type DefinedFurtherDown = Annotated[str, Depends(cached)]


async def test_every_kind_of_dependency_and_the_job_s_arguments(dsn):
    EARLY.configure(dsn=dsn)
    async with EARLY.running():
        assert await result_of(EVERY_KIND, "ann") == ["cached", "ann", 5, "ann!", "ANN", "ab", {}]
        assert (await result_of(EVERY_KIND))[1] == "default"


async def test_only_a_direct_call_can_pass_a_dependency(jobs):
    @jobs.task
    def task(number: int, more: int = Depends(int), **rest: int):
        return number + more

    assert task(1, 2) == 3
    with pytest.raises(EnqueueError, match="'more' is a dependency"):
        task.prepare(1, more=2)
    with pytest.raises(EnqueueError, match="too many"):
        task.prepare(1, 2)
    async with jobs.running():
        info = await reaches(await enqueue(jobs.remote(task.name), number=1, more=2), "failed")
    assert "is a dependency" in info.errors[0].message


def test_a_key_cannot_use_a_dependency():
    with pytest.raises(ConfigError, match="a key uses 'shard'"):
        AioQueue().task(lambda shard=Depends(int): None, unique="{shard}")


def test_a_task_without_dependencies_is_called_directly():
    for function in (joined, cached.__wrapped__):
        assert AioQueue().task(function).template.definition.function is function


async def test_an_async_function_under_a_plain_decorator_is_not_run_too_late(jobs):
    async def inner(value=Depends(int)): ...

    task = jobs.task(functools.wraps(inner)(lambda **arguments: inner(**arguments)))
    async with jobs.running():
        info = await reaches(await enqueue(task), "failed")
    assert "after its dependencies have closed" in info.errors[0].message


def with_request(request: fastapi.Request): ...
def with_header(tenant: Annotated[str | None, fastapi.Header()] = None): ...
def with_query(page: int = fastapi.Query(1)): ...
def with_user(user=fastapi.Depends(with_request)): ...
def with_argument(region: str): ...
def with_itself(value: "Annotated[int, Depends(with_itself)]"): ...


@dataclass
class Unhashable:
    def __call__(self): ...


@pytest.mark.parametrize(
    ("mark", "cause"),
    [
        (Depends(with_user), "with_user > with_request: 'request' comes from a web request"),
        (Depends(with_header), "'tenant' comes from a web request"),
        (Depends(with_query), "'page' comes from a web request"),
        (fastapi.Security(HTTPBearer()), "HTTPBearer: 'request' comes from a web request"),
        (Depends(with_argument), "argument named 'region', and the task has none"),
        (Depends(Shard, per="process"), "a process's dependency cannot take one"),
        (Depends(with_user, per="process"), "'user' must be too"),
        (Depends(with_itself), "circle"),
        (Depends(Unhashable()), "hashable"),
        (Depends(), "needs Depends.function. or a class"),
    ],
)
async def test_what_cannot_be_supplied_is_found_before_any_job_runs(mark, cause):
    jobs = AioQueue()
    jobs.task(lambda tenant, value=mark: None)
    with pytest.raises(ConfigError, match=cause):
        async with jobs.running():
            pass


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"dependency": 7}, "uncalled"),
        ({"per": "request"}, "job, process"),
        ({"per": "process", "use_cache": False}, "shared"),
    ],
)
def test_a_bad_depends(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        Depends(**arguments)


@either_task
@either_dependency
async def test_a_process_s_dependency_is_made_once_and_closed_last(jobs, task_is_async, is_async):
    log = []
    inner = recording(log, "inner", is_async)

    async def outer(name=Depends(inner, per="process")):
        log.append("open outer")
        yield name
        await enqueue(jobs.remote("farewell"))
        log.append("close outer")

    def task(name=fastapi.Depends(outer, scope="lifespan")):
        return name

    task = jobs.task(shaped(task, task_is_async))
    for _ in range(2):
        async with jobs.running():
            for job in await enqueue_many([task.prepare()] * 20):
                assert await job.result(30) == "inner"
    assert log == ["open inner", "open outer", "close outer", "close inner"] * 2


async def test_a_process_s_dependency_outlives_failures_and_timeouts(jobs):
    tries, release, reported = [], asyncio.Event(), []
    jobs.on(events.InternalError)(reported.append)

    async def client():
        tries.append(True)
        if len(tries) == 1:
            raise ConnectionError
        await release.wait()
        yield len(tries)
        raise OSError("in closing")

    async def task(value=Depends(client, per="process")):
        return value

    patient, hasty = jobs.task(task), jobs.task(task, name="hasty", timeout=0.05)
    async with jobs.running():
        failures = [await reaches(await enqueue(each), "failed") for each in (patient, hasty)]
        assert [each.errors[0].type for each in failures] == ["ConnectionError", "JobTimeoutError"]
        release.set()
        assert await result_of(patient) == 2
    assert [(each.source, str(each.error)) for each in reported] == [("dependency", "in closing")]


async def test_overrides_apply_at_once_and_end_with_the_test(server):
    jobs, app = AioQueue(), fastapi.FastAPI()
    jobs.dependency_overrides = app.dependency_overrides

    def user(name=Depends(with_request)):
        return name

    task = jobs.task(lambda name=Depends(user): name)
    async with sandbox(jobs, server.dsn()) as job_queue:
        for name in ("ann", "bob"):
            app.dependency_overrides[with_request] = functools.partial(str, name)
            job = await enqueue(task)
            await job_queue.run()
            assert await job.result(0) == name
    assert jobs.dependency_overrides == {}
    assert jobs.dependency_overrides is app.dependency_overrides


async def test_a_processs_dependency_that_connects_the_app_is_closed_with_it(jobs):
    closed = []

    async def get_dsn():
        async with jobs:
            yield jobs.dsn
        closed.append(True)

    @jobs.task
    async def work(dsn=Depends(get_dsn, per="process")): ...

    async with jobs, jobs.running():
        await (await enqueue(work)).result(timeout=30)
    assert closed and not jobs.backend.any_client()
