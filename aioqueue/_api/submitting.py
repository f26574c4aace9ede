"""What every way to enqueue shares: limits, hooks, and the choice of connection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from itertools import islice
from typing import Any

from aioqueue._api.after_commit import Outbox
from aioqueue._api.task import Call
from aioqueue._client.backend import Backend
from aioqueue._client.inserter import topics_of
from aioqueue._core.errors import EnqueueError
from aioqueue._store import submissions
from aioqueue._store.submissions import Receipt, Submission
from aioqueue._tasks.new_jobs import NewJob, with_metadata, without_uniqueness
from aioqueue.events import JobEnqueued

MOST_CALLS = 1_000_000
LARGEST_SUBMISSION = 256 * 2**20


def listed_calls[R](calls: Iterable[Call[R]]) -> list[Call[R]]:
    if not isinstance(calls, Iterable):
        raise EnqueueError(f"Expected a list of task.prepare(...), not a {type(calls).__name__}")
    return list(islice(calls, MOST_CALLS + 1))


def destination(calls: Sequence[Call[Any]], conn: object) -> tuple[Backend, object]:
    """The one app and the one connection, if any, that all these calls are for."""
    try:
        tasks = {call.task for call in calls}
    except AttributeError:
        stranger = next(call for call in calls if not isinstance(call, Call))
        raise EnqueueError(f"Expected task.prepare(...), not a {type(stranger).__name__}") from None
    backends = {task.template.backend for task in tasks}
    connections = {
        id(each): each
        for each in [conn, *(task.template.conn for task in tasks)]
        if each is not None
    }
    if len(backends) > 1 or len(connections) > 1:
        raise EnqueueError("Calls that are enqueued together must share one app and one conn")
    if len(calls) > MOST_CALLS or sum([len(call.job[3]) for call in calls]) > LARGEST_SUBMISSION:
        raise EnqueueError(f"At most {MOST_CALLS:,} calls and 256 MiB can be enqueued at once")
    return backends.pop(), next(iter(connections.values()), None)


async def submit(
    backend: Backend,
    calls: Sequence[Call[Any]],
    conn: object,
    *,
    batch: int | None = None,
    callbacks: dict[str, Call[Any]] | None = None,
) -> Receipt:
    calls = await vetted(backend, calls)
    stored = None if callbacks is None else await _stored_callbacks(backend, callbacks)
    with observed(backend, calls) as jobs:
        if isinstance(conn, Outbox):
            if batch is not None or callbacks is not None:
                raise EnqueueError("A batch cannot be enqueued with after_commit")
            return conn.add(await conn.reserve(jobs))
        submission = Submission(jobs, batch, stored)
        if conn is not None:
            receipt = await submissions.submit_on(conn, backend.settings.schema, submission)
        elif len(jobs) == 1 and batch is None and callbacks is None:
            is_unique = bool(calls[0].task.template.unique)
            job_id, is_duplicate = await backend.client().producer.submit_one(jobs[0], is_unique)
            receipt = Receipt([job_id], duplicates={0} if is_duplicate else ())
        else:
            receipt = await backend.client().producer.submit(submission)
    announce(backend, submission, receipt)
    return receipt


async def vetted(backend: Backend, calls: Sequence[Call[Any]]) -> Sequence[Call[Any]]:
    """The calls as the `before_enqueue` hooks would have them."""
    for hook in backend.hooks.before_enqueue:
        changed = []
        for call in calls:
            answer = hook(call)
            changed.append(_in_place_of(call, await answer if isawaitable(answer) else answer))
        calls = changed
    return calls


def vetted_sync(backend: Backend, calls: Sequence[Call[Any]]) -> Sequence[Call[Any]]:
    if any(map(iscoroutinefunction, backend.hooks.before_enqueue)):
        return backend.run_sync(partial(vetted, backend, calls))
    for hook in backend.hooks.before_enqueue:
        calls = [_in_place_of(call, hook(call)) for call in calls]
    return calls


def _in_place_of(call: Call[Any], answer: object) -> Call[Any]:
    if answer is None:
        return call
    if isinstance(answer, Call) and answer.task.template.backend is call.task.template.backend:
        return answer
    raise EnqueueError(
        "@jobs.before_enqueue must return None, or task.prepare(...) of this app, "
        f"not a {type(answer).__name__}"
    )


async def _stored_callbacks(backend: Backend, callbacks: dict[str, Call[Any]]) -> dict[str, NewJob]:
    calls = await vetted(backend, list(callbacks.values()))
    if any(call.task.template.after for call in calls):
        raise EnqueueError("A batch's callback cannot have after=")
    # Each is enqueued exactly once, so none can be the duplicate of another job.
    jobs = _with_context(backend, [without_uniqueness(call.job) for call in calls])
    return dict(zip(callbacks, jobs, strict=True))


def _with_context(backend: Backend, jobs: list[NewJob]) -> list[NewJob]:
    """For the calls that were prepared outside any context, such as at import."""
    if not (backend.hooks.context and (metadata := backend.hooks.context.capture())):
        return jobs
    return [job if "metadata" in (job[4] or ()) else with_metadata(job, metadata) for job in jobs]


@contextmanager
def observed(backend: Backend, calls: Sequence[Call[Any]]) -> Iterator[list[NewJob]]:
    """Runs the hooks around an enqueue, and yields its jobs with the metadata that they add."""
    with ExitStack() as stack:
        metadata: dict[str, Any] = {}
        for hook in backend.declarations.hooks.around_enqueue:
            metadata |= stack.enter_context(hook(calls))
        jobs = _with_context(backend, [call.job for call in calls])
        yield [with_metadata(job, metadata) for job in jobs] if metadata else jobs


def announce(backend: Backend, submission: Submission, receipt: Receipt) -> None:
    if receipt.transaction is not None and (client := backend.current()):
        client.notifier.send_after(receipt.transaction, topics_of(submission))
    hooks = backend.declarations.hooks
    if hooks.listeners:
        for place, job_id in enumerate(receipt.ids):
            if place not in receipt.duplicates:
                hooks.emit(JobEnqueued(job_id, submission.tasks[place], submission.queues[place]))
