"""The ways to enqueue."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import orjson

from aioqueue._declarations import NewJob
from aioqueue._runtime.inserter import topics_of
from aioqueue._store import submissions
from aioqueue._store.submissions import Receipt, Submission
from aioqueue.errors import EnqueueError
from aioqueue.events import JobEnqueued
from aioqueue.job import Batch, Job
from aioqueue.task import Call, Task

if TYPE_CHECKING:
    from aioqueue.app import AioQueue

P = ParamSpec("P")
R = TypeVar("R")

MOST_CALLS = 1_000_000
LARGEST_SUBMISSION = 256 * 2**20


async def enqueue(task: Task[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Job[R]:
    """Stores a job that calls `task` with these arguments. On return it is committed, unless
    `task.using(conn=...)` made it part of the caller's transaction.
    """
    if not isinstance(task, Task):
        raise _not_a_task(task)
    job, app = task._new_job(args, kwargs), task._app
    hooks = app._declarations.hooks
    if task._conn is None and not hooks.around_enqueue and not hooks.listeners:
        return Job(app, await app._client().producer.submit_one(job, task._unique is not None))
    receipt = await submit(app, [Call(task, job)], task._conn)
    return Job(app, receipt.ids[0])


async def enqueue_many(calls: Iterable[Call[R]], conn: object = None) -> list[Job[R]]:
    """Stores all the calls or none, and returns their jobs in order."""
    listed = listed_calls(calls)
    if not listed:
        return []
    app, conn = destination(listed, conn)
    receipt = await submit(app, listed, conn)
    return [Job(app, job_id) for job_id in receipt.ids]


async def enqueue_batch(
    calls: Iterable[Call[Any]],
    *,
    on_success: Call[Any] | None = None,
    on_failure: Call[Any] | None = None,
    on_finish: Call[Any] | None = None,
    conn: object = None,
) -> Batch:
    """Stores jobs as a batch. When the last has ended, `on_success` is enqueued if all finished,
    else `on_failure`; and `on_finish` in either case.
    """
    listed = listed_calls(calls)
    given = {"success": on_success, "failure": on_failure, "finish": on_finish}
    callbacks = {event: call for event, call in given.items() if call is not None}
    if not listed and not callbacks:
        raise EnqueueError("A batch needs at least one call or callback")
    app, conn = destination([*listed, *callbacks.values()], conn)
    # Each is enqueued exactly once, so none can be the duplicate of another job.
    stored = {event: _with_options(call._job, unique=None) for event, call in callbacks.items()}
    receipt = await submit(app, listed, conn, callbacks=stored)
    assert receipt.batch is not None
    return Batch(app, receipt.batch, [Job(app, job_id) for job_id in receipt.ids])


def enqueue_sync(task: Task[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Job[R]:
    """`enqueue` for threads and scripts. `conn` is then a sync SQLAlchemy or psycopg one."""
    if not isinstance(task, Task):
        raise _not_a_task(task)
    app = task._app
    if task._conn is None:
        if asyncio._get_running_loop():
            raise EnqueueError("enqueue_sync would block this event loop. Use `await enqueue`.")
        work = enqueue(task, *args, **kwargs)
        try:
            loop = app._connections.any_loop()
        except BaseException:
            work.close()
            raise
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    with _observed(app, [task.prepare(*args, **kwargs)]) as jobs:
        submission = Submission(jobs)
        receipt = submissions.submit_on_sync(task._conn, app.settings.schema, submission)
    if client := app._connections.any_client():
        client.loop.call_soon_threadsafe(_announce, app, submission, receipt)
    return Job(app, receipt.ids[0])


def listed_calls(calls: Iterable[Call[R]]) -> list[Call[R]]:
    if not isinstance(calls, Iterable):
        raise EnqueueError(f"Expected a list of task.prepare(...), not a {type(calls).__name__}")
    return list(islice(calls, MOST_CALLS + 1))


def destination(calls: Sequence[Call[Any]], conn: object) -> tuple["AioQueue", object]:
    """The one app and the one connection, if any, that all these calls are for."""
    try:
        tasks = {call.task for call in calls}
    except AttributeError:
        stranger = next(call for call in calls if not isinstance(call, Call))
        raise EnqueueError(f"Expected task.prepare(...), not a {type(stranger).__name__}") from None
    apps = {task._app for task in tasks}
    connections = {
        id(each): each for each in [conn, *(task._conn for task in tasks)] if each is not None
    }
    if len(apps) > 1 or len(connections) > 1:
        raise EnqueueError("Calls that are enqueued together must share one app and one conn")
    if len(calls) > MOST_CALLS or sum([len(call._job[3]) for call in calls]) > LARGEST_SUBMISSION:
        raise EnqueueError(f"At most {MOST_CALLS:,} calls and 256 MiB can be enqueued at once")
    return apps.pop(), next(iter(connections.values()), None)


async def submit(
    app: "AioQueue",
    calls: Sequence[Call[Any]],
    conn: object,
    *,
    batch: int | None = None,
    callbacks: dict[str, NewJob] | None = None,
) -> Receipt:
    with _observed(app, calls) as jobs:
        submission = Submission(jobs, batch, callbacks)
        if conn is not None:
            receipt = await submissions.submit_on(conn, app.settings.schema, submission)
        elif len(jobs) == 1 and batch is None and callbacks is None:
            is_unique = bool(calls[0].task._unique)
            receipt = Receipt([await app._client().producer.submit_one(jobs[0], is_unique)])
        else:
            receipt = await app._client().producer.submit(submission)
    _announce(app, submission, receipt)
    return receipt


@contextmanager
def _observed(app: "AioQueue", calls: Sequence[Call[Any]]) -> Iterator[list[NewJob]]:
    """Runs the hooks around an enqueue, and yields its jobs with the metadata that they add."""
    with ExitStack() as stack:
        metadata: dict[str, Any] = {}
        for hook in app._declarations.hooks.around_enqueue:
            metadata |= stack.enter_context(hook(calls))
        jobs = [call._job for call in calls]
        yield [_with_options(job, metadata=metadata) for job in jobs] if metadata else jobs


def _announce(app: "AioQueue", submission: Submission, receipt: Receipt) -> None:
    if receipt.transaction is not None and (client := app._connections.current()):
        client.signals.send_after(receipt.transaction, topics_of(submission))
    hooks = app._declarations.hooks
    if hooks.listeners:
        for job_id, task, queue in zip(
            receipt.ids, submission.tasks, submission.queues, strict=True
        ):
            if job_id > 0:
                hooks.emit(JobEnqueued(job_id, task, queue))


def _with_options(job: NewJob, **changes: object) -> NewJob:
    options = orjson.loads(job[4] or "{}") | changes
    kept = {name: value for name, value in options.items() if value is not None}
    return (*job[:4], orjson.dumps(kept).decode())


def _not_a_task(value: object) -> EnqueueError:
    hint = "Pass it to enqueue_many." if isinstance(value, Call) else "Is @jobs.task missing?"
    return EnqueueError(f"Expected a task followed by its arguments, not {value!r:.100}. {hint}")
