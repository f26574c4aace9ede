"""Tasks, and calls of them that are ready to enqueue."""

import functools
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import (
    Any,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    overload,
)

from aioqueue._api.templates import JobTemplate, UniqueOption
from aioqueue._core.checks import Duration
from aioqueue._core.errors import AioQueueError
from aioqueue._core.policies import ErrorTypes, Fair, Key, Limit, Rate, RetryRules
from aioqueue._core.problems import collect
from aioqueue._tasks.new_jobs import NewJob

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Call(Generic[R_co]):
    """A task with its arguments, checked and encoded. Made by `task.prepare`."""

    __slots__ = ("job", "task")

    def __init__(self, task: "Task[..., R_co]", job: NewJob) -> None:
        self.task = task
        self.job = job

    def __repr__(self) -> str:
        return f"<Call of {self.task.name}>"


class Task(Generic[P, R_co]):
    """Something that can be enqueued. Made by `@jobs.task` or `jobs.remote`."""

    def __init__(self, template: JobTemplate) -> None:
        if template.definition:
            functools.update_wrapper(self, template.definition.declared, updated=())  # type: ignore[arg-type]
        self.template = template

    @property
    def name(self) -> str:
        return self.template.name

    @property
    def queue(self) -> str:
        return self.template.queue

    @property
    def priority(self) -> int:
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
    ) -> Self:
        """A copy with other options. With `conn`, jobs join that connection's transaction."""
        task = object.__new__(type(self))
        task.__dict__ = self.__dict__.copy()
        try:
            task.template = self.template.changed(conn, delay, at, queue, priority, unique)
        except AioQueueError as error:
            task = collect(error)
        return task

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R_co]:
        """The value that `enqueue_many`, `enqueue_batch` and schedules take."""
        try:
            return Call(self, self.template.new_job(args, kwargs))
        except AioQueueError as error:
            placeholder: Call[R_co] = collect(error)
            return placeholder


class AsyncTask(Task[P, R_co]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R_co]:
        """Calls the plain function, here and now."""
        function: Callable[P, Coroutine[Any, Any, R_co]] = self.__dict__["__wrapped__"]
        return function(*args, **kwargs)


class ThreadTask(Task[P, R_co]):
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        """Calls the plain function, here and now."""
        function: Callable[P, R_co] = self.__dict__["__wrapped__"]
        return function(*args, **kwargs)


class TaskOptions(TypedDict, total=False):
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


class TaskDecorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> AsyncTask[P, R]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, function: Callable[P, R], /) -> ThreadTask[P, R]: ...
