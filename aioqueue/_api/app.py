"""The app: where tasks are declared, and what connects and runs them."""

from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from datetime import timedelta, tzinfo
from functools import partial
from typing import Any, Literal, Self, Unpack, overload

from aioqueue._api.admin.admin import Admin
from aioqueue._api.current import CurrentJob
from aioqueue._api.failure_handlers import FailureHandler
from aioqueue._api.handles import Batch, Job
from aioqueue._api.scheduling import parse_schedule
from aioqueue._api.steps.signals import Signal
from aioqueue._api.task import (
    AsyncTask,
    Call,
    ChunkedDecorator,
    ChunkedTask,
    Task,
    TaskDecorator,
    TaskOptions,
    ThreadTask,
)
from aioqueue._api.templates import JobTemplate, UniqueOption
from aioqueue._client.backend import Backend
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError, NotConnectedError
from aioqueue._core.policies import Chunking, RetryRules, retry_rules
from aioqueue._core.problems import collectable
from aioqueue._core.records import Health
from aioqueue._core.settings import (
    ROLES,
    AnyDsn,
    Changes,
    Defaults,
    PasswordFunction,
    SecretKeys,
    Settings,
    Worker,
)
from aioqueue._runtime.lifecycle import Lifecycle
from aioqueue._store import migrations
from aioqueue._tasks.context import Carrier
from aioqueue._tasks.declarations import TaskDefinition
from aioqueue._tasks.hooks import Middleware
from aioqueue.events import Event


class AioQueue:
    """A set of tasks and the database that their jobs live in. Making one does no I/O.

    docs/running/configuration.md describes the settings.
    """

    def __init__(
        self,
        dsn: AnyDsn | None = None,
        *,
        password: PasswordFunction | None = None,
        schema: str = Defaults.schema,
        workers: Sequence[Worker] = Defaults.workers,
        retry: RetryRules = None,
        secret_keys: SecretKeys = Defaults.secret_keys,
        context: Sequence[ContextVar[Any]] = Defaults.context,
        listen: bool = Defaults.listen,
        listen_dsn: AnyDsn | None = None,
        keep_finished: Duration | None = Defaults.keep_finished,
        shutdown_timeout: Duration = Defaults.shutdown_timeout,
        dispatch_interval: Duration = Defaults.dispatch_interval,
        dispatch_batch_size: int = Defaults.dispatch_batch_size,
        heartbeat_interval: Duration = Defaults.heartbeat_interval,
        prune_after: Duration | None = None,
        stall_timeout: Duration = Defaults.stall_timeout,
        unknown_task_timeout: Duration = Defaults.unknown_task_timeout,
        task_processes: int | None = None,
        pool_size: int = Defaults.pool_size,
        database_timeout: Duration = Defaults.database_timeout,
    ) -> None:
        settings = Settings.parse(
            dsn=dsn,
            password=password,
            listen_dsn=listen_dsn,
            schema=schema,
            workers=workers,
            secret_keys=secret_keys,
            context=context,
            listen=listen,
            keep_finished=keep_finished,
            shutdown_timeout=shutdown_timeout,
            dispatch_interval=dispatch_interval,
            dispatch_batch_size=dispatch_batch_size,
            heartbeat_interval=heartbeat_interval,
            prune_after=prune_after,
            stall_timeout=stall_timeout,
            unknown_task_timeout=unknown_task_timeout,
            task_processes=task_processes,
            pool_size=pool_size,
            database_timeout=database_timeout,
        )
        self.backend = Backend(settings)
        self.lifecycle = Lifecycle(self.backend, partial(CurrentJob, self.backend))
        """This and `backend` are for the rest of the package, and change without notice."""
        self.admin = Admin(self.backend)
        """Lists, retries and cancels jobs, pauses queues and edits schedules."""
        self._declarations = self.backend.declarations
        self._retry = retry_rules(retry)
        self._tasks: dict[str, Task[..., Any]] = {}
        self._without_own_retry: list[TaskDefinition] = []
        self._carry_context()

    def configure(self, **changes: Unpack[Changes]) -> None:
        """Changes any of the app's settings, until it connects: for app factories."""
        for name in changes.keys() - Changes.__annotations__.keys():
            hint = checks.suggestion(name, Changes.__annotations__)
            raise ConfigError(f"{name!r} is not a setting.{hint}")
        if self.backend.any_client() and not self.backend.is_sandboxed:
            raise ConfigError("jobs.configure must be called before the app connects")
        retry = retry_rules(changes.pop("retry", self._retry))
        self.backend.configure(**changes)
        self._retry = retry
        for definition in self._without_own_retry:
            definition.retry = retry
        self._carry_context()

    def _carry_context(self) -> None:
        variables = self.settings.context
        self.backend.hooks.context = Carrier(variables, self.backend.keyring) if variables else None

    # Declaring

    @overload
    def task[**P, R](  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, R]], /, **options: Unpack[TaskOptions]
    ) -> AsyncTask[P, R]: ...
    @overload
    def task[**P, R](
        self, function: Callable[P, R], /, **options: Unpack[TaskOptions]
    ) -> ThreadTask[P, R]: ...
    @overload
    def task(self, /, **options: Unpack[TaskOptions]) -> TaskDecorator: ...
    @collectable
    def task(self, function: Any = None, /, **options: Unpack[TaskOptions]) -> Any:
        """Declares a function as a task. An `async def` runs on the loop, a `def` in a thread."""
        _check_options(options)
        if function is None:
            return partial(self.task, **options)
        return self._declare(options, None, function)

    @collectable
    def chunked(
        self, *, size: int = 100, within: Duration = 1, **options: Unpack[TaskOptions]
    ) -> ChunkedDecorator:
        """Declares a task whose function takes a list. Each job is one item of that list.

        Up to `size` waiting jobs run in one call, or those that there are after `within`.
        """
        _check_options(options)
        chunking = Chunking(
            checks.integer("size", size, 1, 10_000), checks.seconds("within", within)
        )
        return partial(self._declare, options, chunking)

    @collectable
    def _declare(self, options: TaskOptions, chunking: Chunking | None, function: Any) -> Any:
        retry = options.get("retry")
        definition = TaskDefinition(
            function,
            name=options.get("name"),
            queue=options.get("queue", "default"),
            retry=self._retry if retry is None else retry_rules(retry),
            discard_on=options.get("discard_on", ()),
            timeout=options.get("timeout"),
            limit=options.get("limit"),
            rate=options.get("rate"),
            fair=options.get("fair"),
            process=options.get("process", False),
            chunking=chunking,
            aliases=options.get("aliases", ()),
            keyring=self.backend.keyring,
            dependencies=self._declarations.dependencies,
        )
        template = JobTemplate(
            self.backend,
            definition,
            name=definition.name,
            queue=definition.queue,
            priority=options.get("priority", 0),
            unique=options.get("unique"),
            expires=options.get("expires"),
        )
        if (handler := options.get("on_failure")) is not None:
            definition.on_failure = FailureHandler(template, definition, handler)
        kind: Any = ChunkedTask if chunking else AsyncTask if definition.is_async else ThreadTask
        task = kind(template)
        self._declarations.add_task(definition)
        self._tasks[task.name] = task
        if retry is None:
            self._without_own_retry.append(definition)
        return task

    @collectable
    def remote(
        self, name: str, *, queue: str = "default", priority: int = 0, unique: UniqueOption = None
    ) -> Task[..., Any]:
        """A task whose code is in another program. Its arguments are given by name."""
        name = checks.name("A task's name", name)
        self._declarations.add_remote_task(name)
        return Task(
            JobTemplate(
                self.backend, None, name=name, queue=queue, priority=priority, unique=unique
            )
        )

    @overload
    def signal[T](self, name: str, type: type[T], *, keep: Duration = ...) -> Signal[T]: ...
    @overload
    def signal(self, name: str, type: Any = ..., *, keep: Duration = ...) -> Signal[Any]: ...
    @collectable
    def signal(self, name: str, type: Any = Any, *, keep: Duration = timedelta(days=7)) -> Any:
        """Declares a message that jobs can wait for. One that comes early is kept for `keep`."""
        return Signal(self.backend, name, type, keep)

    @collectable
    def recurring(
        self,
        key: str,
        schedule: str | Duration,
        call: Call[Any],
        *,
        timezone: str | tzinfo = "UTC",
        missed: Literal["latest", "skip", "all"] = "latest",
    ) -> None:
        """Enqueues `call` at each tick of a cron expression or an interval."""
        self._declarations.add_schedule(parse_schedule(key, schedule, call, timezone, missed))

    @collectable
    def resources[G: Callable[[], AsyncIterator[Any]]](self, generator: G) -> G:
        """Declares an async generator that runs once in each process with workers. What it
        yields is `current_job().state`.
        """
        self._declarations.hooks.set_resources(generator)
        return generator

    @collectable
    def around[M: Middleware](self, middleware: M) -> M:
        """Wraps each run in `async def middleware(job, call_next)`. The first is outermost."""
        self._declarations.hooks.add_middleware(middleware)
        return middleware

    @collectable
    def before_enqueue[H: Callable[[Call[Any]], object]](self, hook: H) -> H:
        """Shows each `Call` to a function, plain or async. It may return another one, or raise."""
        self._declarations.hooks.add_before_enqueue(hook)
        return hook

    @collectable
    def on[R, E: Event](self, kind: type[E]) -> Callable[[Callable[[E], R]], Callable[[Any], R]]:
        """Calls a function, plain or async, with each event of a kind from `aioqueue.events`."""
        return self._declarations.hooks.listening_for(kind)

    @property
    def tasks(self) -> Mapping[str, Task[..., Any]]:
        """The declared tasks, by name."""
        return self._tasks

    @property
    def dependency_overrides(self) -> dict[Callable[..., Any], Callable[..., Any]]:
        """Maps a dependency to the function that takes its place, as in FastAPI."""
        return self._declarations.dependencies.overrides

    @dependency_overrides.setter
    def dependency_overrides(self, overrides: dict[Callable[..., Any], Callable[..., Any]]) -> None:
        self._declarations.dependencies.overrides = overrides

    # Connecting and running

    @property
    def settings(self) -> Settings:
        """The settings in force, with durations in seconds."""
        return self.backend.settings

    async def __aenter__(self) -> Self:
        """Connects, for enqueue and admin. Runs no jobs."""
        await self.lifecycle.enter()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.lifecycle.leave()

    @asynccontextmanager
    async def running(self, roles: Sequence[str] = ROLES) -> AsyncIterator[Self]:
        """Connects, and runs the roles on this loop. Leaving stops them gracefully."""
        async with self if self.backend.is_sandboxed else self.lifecycle.supervised(roles):
            yield self

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """`running`, in the shape that ASGI frameworks take."""
        async with self.running():
            yield

    async def migrate(self) -> None:
        """Installs or upgrades the schema. Safe to call from many processes at once."""
        async with self.backend.held() as client:
            await migrations.migrate(client.database)

    def health(self) -> Health:
        """From memory, so it answers at once whatever the database and the jobs are doing."""
        return self.lifecycle.health()

    @property
    def dsn(self) -> str:
        """While connected, the database's URL, spelled so that asyncpg and libpq read it."""
        client = self.backend.any_client()
        if client is None or client.database.connector.dsn is None:
            raise NotConnectedError("jobs.dsn is known once the app is connected")
        return client.database.connector.dsn.url()

    def job(self, job_id: int) -> Job[Any]:
        """A handle on the job with this id, which need not have been enqueued here."""
        return self.admin.job(job_id)

    def batch(self, batch_id: int) -> Batch:
        """A handle on the batch with this id."""
        return Batch(self.backend, checks.row_id(batch_id))


def _check_options(options: TaskOptions) -> None:
    for option in options.keys() - TaskOptions.__annotations__.keys():
        hint = checks.suggestion(option, TaskOptions.__annotations__)
        raise ConfigError(f"{option!r} is not an option of a task.{hint}")
