"""Enqueues jobs once a SQLAlchemy session has committed, for a queue in another database."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aioqueue._client.backend import Backend
from aioqueue._core.errors import ConfigError, EnqueueError
from aioqueue._store import submissions
from aioqueue._store.submissions import Receipt, Submission
from aioqueue._tasks.new_jobs import NewJob, with_options
from aioqueue.events import JobEnqueued


@dataclass(slots=True)
class Promise(Receipt):
    """Jobs that have their ids, and are yet to be stored."""

    jobs: Sequence[NewJob] = ()
    outbox: object = None
    """None once they have been."""
    on_kept: Callable[[Receipt], object] = field(default=lambda receipt: None)


class Outbox:
    """Takes the place of a `conn`. There is one for each app and session."""

    def __init__(self, backend: Backend, session: Any, is_async: bool) -> None:
        self._backend = backend
        self._session = session
        self._is_async = is_async
        self._promises: dict[object, list[Promise]] = {}
        """By the transaction or savepoint whose rollback drops them."""
        self._committed: object = None
        listen = sys.modules["sqlalchemy"].event.listen
        listen(session, "after_commit", self._note_commit)
        listen(session, "after_transaction_end", self._end_transaction)

    @classmethod
    def of(cls, backend: Backend, given: Any) -> Outbox:
        session = given() if hasattr(given, "session_factory") else given  # a scoped one
        inner: Any = getattr(session, "sync_session", session)
        orm = sys.modules.get("sqlalchemy.orm")
        if not (orm and isinstance(inner, orm.Session)):
            raise ConfigError(
                f"after_commit takes a SQLAlchemy session, not a {type(given).__name__}"
            )
        if backend not in inner.info:
            inner.info[backend] = cls(backend, inner, is_async=inner is not session)
        outbox: Outbox = inner.info[backend]
        return outbox

    async def reserve(self, jobs: Sequence[NewJob]) -> Promise:
        ids = await submissions.reserve_ids(self._backend.client().database, len(jobs))
        reserved = [
            with_options(job, {"reserved_id": each}) for job, each in zip(jobs, ids, strict=True)
        ]
        return Promise(ids, jobs=reserved, outbox=self)

    def add(self, promise: Promise) -> Promise:
        if not self._session.in_transaction():
            self._session.begin()  # or a rollback would pass unnoticed
        self._promises.setdefault(self._innermost(), []).append(promise)
        return promise

    def _innermost(self) -> object:
        return self._session.get_nested_transaction() or self._session.get_transaction()

    def _note_commit(self, session: object) -> None:
        self._committed = self._innermost()

    def _end_transaction(self, session: object, transaction: Any) -> None:
        promises, is_savepoint = self._promises.pop(transaction, None), bool(transaction.parent)
        if not promises:
            return
        if transaction is not self._committed:
            for promise in promises:
                promise.outbox = "rolled back"
        elif is_savepoint:
            self._promises.setdefault(self._innermost(), []).extend(promises)
        elif self._is_async:
            sys.modules["sqlalchemy"].util.await_only(self._keep(promises))
        else:
            self._backend.run_sync(partial(self._keep, promises))

    async def _keep(self, promises: list[Promise]) -> None:
        promises.sort(key=lambda promise: promise.ids[0])
        jobs = [job for promise in promises for job in promise.jobs]
        try:
            receipt = await self._backend.client().producer.submit(Submission(jobs))
        except EnqueueError as error:
            raise EnqueueError(f"The session has committed, but not its jobs. {error}") from error
        places = iter(range(len(jobs)))
        for promise in promises:
            own = [next(places) for _ in promise.jobs]
            duplicates = {n for n, place in enumerate(own) if place in receipt.duplicates}
            promise.on_kept(Receipt([receipt.ids[place] for place in own], duplicates))
            promise.outbox, promise.jobs = None, ()
        for place, (task, queue, *_) in enumerate(jobs):
            if place not in receipt.duplicates:
                self._backend.hooks.emit(JobEnqueued(receipt.ids[place], task, queue))
