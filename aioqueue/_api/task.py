"""Tasks, and calls of them that are ready to enqueue."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Sequence
from datetime import datetime
from typing import (
    Any,
    Concatenate,
    Final,
    Protocol,
    Self,
    TypedDict,
    overload,
)

from aioqueue._api.handles import Job
from aioqueue._api.templates import JobTemplate, UniqueOption
from aioqueue._core.checks import Duration
from aioqueue._core.errors import AioQueueError, EnqueueError
from aioqueue._core.policies import ErrorTypes, Fair, Key, Limit, Rate, RetryRules
from aioqueue._core.problems import collect
from aioqueue._tasks.new_jobs import NewJob


class Call[R]:
    """A task with its arguments, checked and encoded. Made by `task.prepare`."""

    __slots__ = ("job", "task")

    def __init__(self, task: Task[..., R], job: NewJob) -> None:
        self.task: Final = task  # which keeps `R` covariant
        self.job = job

    def __repr__(self) -> str:
        return f"<Call of {self.task.name}>"

    @property
    def arguments(self) -> dict[str, Any]:
        """By name, as the task will receive them. Changing them changes nothing."""
        return self.task.template.decoded(self.job[3])


class Task[**P, R]:
    """Something that can be enqueued. Made by `@jobs.task` or `jobs.remote`."""

    def __init__(self, template: JobTemplate) -> None:
        if template.definition:
            functools.update_wrapper(self, template.definition.declared, updated=())  # type: ignore[arg-type]
        self.template = template

    @property
    def name(self) -> str:
        """What stored jobs refer to."""
        return self.template.name

    @property
    def queue(self) -> str:
        """The queue that its jobs go to."""
        return self.template.queue

    @property
    def priority(self) -> int:
        """Lower runs first."""
        return self.template.priority

    def __repr__(self) -> str:
        return f"<Task {self.name}>"

    def using(
        self,
        *,
        conn: object = None,
        delay: Duration | None = None,
        at: datetime | None = None,
        queue: str | None = None,
        priority: int | None = None,
        unique: UniqueOption = None,
        expires: Duration | None = None,
        after: Job[Any] | Iterable[Job[Any]] | None = None,
        on_failure: Call[Any] | None = None,
        after_commit: object = None,
    ) -> Self:
        """A copy with other options.

        With `conn`, jobs join that connection's transaction. With `after_commit`, they are
        enqueued once that SQLAlchemy session has committed. With `after`, they start once those
        jobs have finished.
        """
        task = object.__new__(type(self))
        task.__dict__ = self.__dict__.copy()
        try:
            handler = None if on_failure is None else self._handler(on_failure)
            task.template = self.template.changed(
                conn, delay, at, queue, priority, unique, expires, after, handler, after_commit
            )
        except AioQueueError as error:
            task = collect(error)
        return task

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R]:
        """The value that `enqueue_many`, `enqueue_batch` and schedules take."""
        try:
            return Call(self, self.template.new_job(args, kwargs))
        except AioQueueError as error:
            placeholder: Call[R] = collect(error)
            return placeholder

    def _handler(self, call: object) -> NewJob:
        if isinstance(call, Call):
            template = call.task.template
            if template.backend is self.template.backend and template.can_be_stored:
                return call.job
        raise EnqueueError(
            f"{self.name}: in using, on_failure takes task.prepare(...) of this app, without conn "
            "or after"
        )


class AsyncTask[**P, R](Task[P, R]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]:
        """Calls the plain function, here and now."""
        function: Callable[P, Coroutine[Any, Any, R]] = self.__dict__["__wrapped__"]
        return function(*args, **kwargs)


class ThreadTask[**P, R](Task[P, R]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls the plain function, here and now."""
        function: Callable[P, R] = self.__dict__["__wrapped__"]
        return function(*args, **kwargs)


class ChunkedTask[T, **P, R](Task[Concatenate[T, P], R]):
    """Each of its jobs is one item of the list that its function takes."""

    def __call__(self, items: list[T], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        """Calls the plain function, here and now."""
        return self.__dict__["__wrapped__"](items, *args, **kwargs)


class TaskOptions(TypedDict, total=False):
    """The options of `@jobs.task` and `@jobs.chunked`."""

    name: str
    queue: str
    priority: int
    retry: RetryRules
    discard_on: ErrorTypes
    timeout: Duration | None
    limit: Limit | None
    rate: Rate | None
    fair: Fair | Key
    unique: UniqueOption
    process: bool
    expires: Duration | None
    on_failure: Task[..., Any] | None
    aliases: Sequence[str]


class TaskDecorator(Protocol):
    @overload
    def __call__[**P, R](  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, R]], /
    ) -> AsyncTask[P, R]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> ThreadTask[P, R]: ...


class ChunkedDecorator(Protocol):
    @overload
    def __call__[**P, R, T](
        self,
        function: Callable[Concatenate[list[T], P], Coroutine[Any, Any, Sequence[R | Exception]]],
        /,
    ) -> ChunkedTask[T, P, R]: ...
    @overload
    def __call__[**P, R, T](
        self, function: Callable[Concatenate[list[T], P], Sequence[R | Exception]], /
    ) -> ChunkedTask[T, P, R]: ...
    @overload
    def __call__[**P, T](
        self, function: Callable[Concatenate[list[T], P], Coroutine[Any, Any, None] | None], /
    ) -> ChunkedTask[T, P, None]: ...
