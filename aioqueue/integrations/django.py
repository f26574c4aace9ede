"""Looks after Django's database connections in jobs: `instrument(jobs)`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aioqueue._api.app import AioQueue
from aioqueue._api.current import CurrentJob

try:
    from asgiref.sync import ThreadSensitiveContext, sync_to_async
    from django import db
except ModuleNotFoundError as error:
    message = "This needs an extra: install aioqueue-pg[django]"
    raise ModuleNotFoundError(message, name=error.name) from None


def instrument(jobs: AioQueue) -> None:
    """Treats each job as Django treats a request. Later calls for the same app do nothing."""
    declarations = jobs.backend.declarations
    if _with_usable_connections not in declarations.dependencies.around_threads:
        declarations.wrap_threads(_with_usable_connections)

        async def around_async_jobs(
            job: CurrentJob, call_next: Callable[[], Awaitable[Any]]
        ) -> Any:
            is_async = declarations.tasks[job.task].is_async
            return await (_with_own_orm_thread(call_next) if is_async else call_next())

        declarations.hooks.middleware.insert(0, around_async_jobs)


@contextmanager
def _with_usable_connections() -> Iterator[None]:
    """A connection belongs to its thread, which goes on to run other jobs."""
    db.close_old_connections()
    try:
        yield
    finally:
        db.reset_queries()
        db.close_old_connections()


async def _with_own_orm_thread(call_next: Callable[[], Awaitable[Any]]) -> Any:
    """Otherwise the async ORM runs the queries of all jobs on one thread and one connection."""
    async with ThreadSensitiveContext():
        try:
            return await call_next()
        finally:
            await sync_to_async(db.connections.close_all)()
