"""The ways to enqueue."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any

from aioqueue._api.after_commit import Outbox
from aioqueue._api.handles import Batch, Job, jobs_of
from aioqueue._api.submitting import (
    announce,
    destination,
    listed_calls,
    observed,
    submit,
    vetted_sync,
)
from aioqueue._api.task import Call, Task
from aioqueue._core.errors import EnqueueError
from aioqueue._store import submissions
from aioqueue._store.submissions import Submission


async def enqueue[**P, R](task: Task[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Job[R]:
    """Stores a job that calls `task` with these arguments. On return it is committed, unless
    `task.using(conn=...)` made it part of the caller's transaction.
    """
    if not isinstance(task, Task):
        raise _not_a_task(task)
    template = task.template
    job, backend = template.new_job(args, kwargs), template.backend
    hooks = backend.hooks
    if template.conn is None and not (
        hooks.before_enqueue or hooks.around_enqueue or hooks.listeners
    ):
        answer = backend.client().producer.submit_one(job, template.unique is not None)
        return Job(backend, *await answer)
    receipt = await submit(backend, [Call(task, job)], template.conn)
    return jobs_of(backend, receipt)[0]


async def enqueue_many[R](calls: Iterable[Call[R]], conn: object = None) -> list[Job[R]]:
    """Stores all the calls or none, and returns their jobs in order."""
    listed = listed_calls(calls)
    if not listed:
        return []
    backend, conn = destination(listed, conn)
    receipt = await submit(backend, listed, conn)
    return jobs_of(backend, receipt)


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
    backend, conn = destination([*listed, *callbacks.values()], conn)
    receipt = await submit(backend, listed, conn, callbacks=callbacks)
    assert receipt.batch is not None
    return Batch(backend, receipt.batch, jobs_of(backend, receipt))


def enqueue_sync[**P, R](task: Task[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Job[R]:
    """`enqueue` for threads and scripts. `conn` is then a sync SQLAlchemy or psycopg one."""
    if not isinstance(task, Task):
        raise _not_a_task(task)
    template = task.template
    backend = template.backend
    if template.conn is None:
        if asyncio._get_running_loop():
            raise EnqueueError("enqueue_sync would block this event loop. Use `await enqueue`.")
        work = partial(enqueue, task, *args, **kwargs)
        return backend.run_sync(work)

    with observed(backend, vetted_sync(backend, [task.prepare(*args, **kwargs)])) as jobs:
        if isinstance(outbox := template.conn, Outbox):
            return jobs_of(backend, outbox.add(backend.run_sync(partial(outbox.reserve, jobs))))[0]
        submission = Submission(jobs)
        receipt = submissions.submit_on_sync(template.conn, backend.settings.schema, submission)
    if client := backend.any_client():
        client.loop.call_soon_threadsafe(announce, backend, submission, receipt)
    return jobs_of(backend, receipt)[0]


def _not_a_task(value: object) -> EnqueueError:
    hint = "Pass it to enqueue_many." if isinstance(value, Call) else "Is @jobs.task missing?"
    return EnqueueError(f"Expected a task followed by its arguments, not {value!r:.100}. {hint}")
