"""Tasks, and calls of them that are ready to enqueue."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    overload,
)

import orjson

from aioqueue import _checks
from aioqueue._checks import Duration
from aioqueue._declarations import NewJob, TaskDefinition
from aioqueue._keys import UniqueRule
from aioqueue.codec import encode_untyped
from aioqueue.errors import ConfigError, EnqueueError
from aioqueue.policies import ErrorTypes, Limit, Rate, RetryRules, Unique

if TYPE_CHECKING:
    from aioqueue.app import AioQueue

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

UniqueOption = Unique | str | bool | None
"""A rule; its key (in `using`, a literal one); True for `Unique()`; False for none."""


class Call(Generic[R_co]):
    """A task with its arguments, checked and encoded. Made by `task.prepare`."""

    __slots__ = ("_job", "task")

    def __init__(self, task: "Task[..., R_co]", job: NewJob) -> None:
        self.task = task
        self._job = job

    def __repr__(self) -> str:
        return f"<Call of {self.task.name}>"


class Task(Generic[P, R_co]):
    """Something that can be enqueued. Made by `@jobs.task` or `jobs.remote`."""

    def __init__(
        self,
        app: "AioQueue",
        definition: TaskDefinition | None,
        *,
        name: str,
        queue: str,
        priority: int,
        unique: UniqueOption,
    ) -> None:
        if definition:
            functools.update_wrapper(self, definition.function, updated=())  # type: ignore[arg-type]
        self.name = name
        self.queue = _checks.queue_name(queue)
        self.priority = _checks.priority(priority)
        self._app = app
        self._definition = definition
        self._unique = self._unique_rule(unique)
        self._conn: Any = None
        self._time: dict[str, object] = {}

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
        task = copy.copy(self)
        try:
            if conn is not None:
                task._conn = conn
            if delay is not None or at is not None:
                task._time = _time_option(delay, at)
            if queue is not None:
                task.queue = _checks.queue_name(queue)
            if priority is not None:
                task.priority = _checks.priority(priority)
            if unique is not None:
                task._unique = self._unique_rule(self._for_one_call(unique))
        except ConfigError as error:
            raise EnqueueError(f"{self.name}: {error}") from None
        return task

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R_co]:
        """The value that `enqueue_many`, `enqueue_batch` and schedules take."""
        return Call(self, self._new_job(args, kwargs))

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    def _new_job(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NewJob:
        definition = self._definition
        if definition is not None:
            payload, arguments = definition.codec.encode(args, kwargs)
        elif args:
            raise EnqueueError(f"{self.name} is remote, so its arguments must be given by name")
        else:
            payload, arguments = encode_untyped(self.name, kwargs), kwargs
        if self._time or self._unique or (definition and definition.gates):
            return self.name, self.queue, self.priority, payload, self._options(arguments)
        return self.name, self.queue, self.priority, payload, None

    def _options(self, arguments: dict[str, Any]) -> str:
        options = self._time.copy()
        try:
            if definition := self._definition:
                arguments = definition.codec.defaults | arguments
                if definition.gates:
                    options["gates"] = [
                        gate.stored(arguments, may_drop=True) for gate in definition.gates
                    ]
            if self._unique:
                options["unique"] = self._unique.stored(arguments)
        except Exception as error:
            raise EnqueueError(f"{self.name}: its key cannot be made: {error!r}") from error
        return orjson.dumps(options).decode()

    def _for_one_call(self, unique: UniqueOption) -> UniqueOption:
        """A string is the key itself, since it may hold anything. The task's other terms stay."""
        policy = self._unique.policy if self._unique else Unique()
        if unique is True:
            return policy
        if not isinstance(unique, str):
            return unique
        for name in self._definition.codec.names if self._definition else ():
            if f"{{{name}}}" in unique:
                raise ConfigError(
                    f"unique={unique!r} would be a literal key. Use Unique({unique!r})."
                )
        return dataclasses.replace(policy, key=lambda: unique)

    def _unique_rule(self, unique: UniqueOption) -> UniqueRule | None:
        if unique is None or unique is False:
            return None
        if isinstance(unique, str):
            unique = Unique(unique)
        elif unique is True:
            unique = Unique()
        elif not isinstance(unique, Unique):
            raise ConfigError(f"unique must be a Unique, a key, True or False, not {unique!r}")
        return UniqueRule(
            unique, self.name, self._definition.parameters if self._definition else None
        )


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
    unique: UniqueOption


class TaskDecorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> AsyncTask[P, R]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, function: Callable[P, R], /) -> ThreadTask[P, R]: ...


def _time_option(delay: Duration | None, at: datetime | None) -> dict[str, object]:
    if at is None:
        return {"delay": _checks.seconds("delay", delay)}
    if delay is not None:
        raise ConfigError("give delay or at, not both")
    return {"at": _checks.moment("at", at).isoformat()}
