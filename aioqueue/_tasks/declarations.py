"""What an app's code declares: the plain values that the runtime works from."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from aioqueue._codec.keyring import Keyring
from aioqueue._core import checks, functions
from aioqueue._core.errors import ConfigError
from aioqueue._core.policies import Chunking, ErrorTypes, Fair, Key, Limit, Rate, Retry
from aioqueue._tasks.dependencies.injection import Dependencies, Injector, ThreadHook
from aioqueue._tasks.hooks import Hooks, is_reimport
from aioqueue._tasks.new_jobs import JobOptions, NewJob
from aioqueue._tasks.origins import Origin
from aioqueue._tasks.timing import Timing

if TYPE_CHECKING:
    from aioqueue._codec.annotated import Values
    from aioqueue._tasks.keys import Gate


class Handler(Protocol):
    name: str

    def check(self) -> None: ...

    def job_for(self, stored: str) -> NewJob:
        """From the stored arguments of a job that has failed."""


class TaskDefinition:
    """A task's function and the rules for running it."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None,
        queue: str,
        retry: tuple[Retry, ...],
        discard_on: ErrorTypes,
        timeout: checks.Duration | None,
        limit: Limit | None,
        rate: Rate | None,
        fair: Fair | Key,
        process: bool,
        chunking: Chunking | None,
        aliases: Sequence[str],
        dependencies: Dependencies,
        keyring: Keyring,
    ) -> None:
        if not (inspect.isfunction(function) or inspect.ismethod(function)):
            hint = "Is name= missing?" if isinstance(function, str) else "Call it from one."
            raise ConfigError(f"A task must be a function, not {function!r}. {hint}")
        # These load pydantic, which a command that only reads the database can do without.
        from aioqueue._codec.members import MemberCodec
        from aioqueue._codec.signatures import Codec
        from aioqueue._tasks.keys import ChunkRule, FairRule, Gate

        self.declared = function
        self.name = checks.name("A task's name", name or _default_name(function))
        if functions.is_generator(function):
            raise ConfigError(f"Task {self.name} is a generator, so calling it would run nothing")
        if _is_unbound_method(function):
            raise ConfigError(
                f"Task {self.name} is a method, and a job cannot store its instance or class. "
                "Make it a function, or declare a bound method: "
                f"jobs.task(instance.{function.__name__})."
            )
        self.queue = checks.queue_name(queue)
        self.is_async = inspect.iscoroutinefunction(function)
        checks.flag("process", process)
        if process and self.is_async:
            raise ConfigError(f"Task {self.name}: process=True is for a `def`, not an `async def`")
        self.in_process = process
        self.origin = Origin.of_declaration() if process else None
        listed = [aliases] if isinstance(aliases, str) else aliases
        self.aliases = {checks.name("An alias", alias) for alias in listed} - {self.name}
        self.keyring = keyring
        self.codec = (MemberCodec if chunking else Codec)(self.name, function, keyring)
        self._dependencies = dependencies
        self._injector = Injector(self.name, function, self.codec, dependencies)
        self.parameters = None if self.codec.rest else self.codec.names
        self.retry = retry
        self.discard_on = checks.error_types("discard_on", discard_on)
        self.timeout = (
            None if timeout is None else checks.seconds("timeout", timeout, positive=True)
        )
        if not isinstance(limit, Limit | None) or not isinstance(rate, Rate | None):
            raise ConfigError(f"Task {self.name}: limit must be a Limit, and rate a Rate")
        gates = [
            Gate(policy, self.name, self.parameters, keyring) for policy in (limit, rate) if policy
        ]
        self.gates = sorted(gates, key=lambda gate: gate.rank)
        self.has_rate = rate is not None
        if fair is not None and not isinstance(fair, Fair):
            fair = Fair(fair)
        self.fair = FairRule(fair, self.name, self.parameters, keyring) if fair else None
        self.shares_fair_gate = False
        """Whether its jobs wait among others that have fair keys, and so count as one more key."""
        self.chunks = (
            ChunkRule(chunking, self.name, self.codec.names, keyring) if chunking else None
        )
        if chunking and process:
            raise ConfigError(
                f"Task {self.name}: a chunk cannot have process=True, since one member that hangs "
                "or crashes would take the others along"
            )
        if chunking and any(gate.is_ordered or gate.drops for gate in gates):
            raise ConfigError(
                f"Task {self.name}: a chunk takes one slot for all its jobs, so its Limit cannot "
                "order or discard them one by one"
            )
        self.needs_admission = bool(self.gates or self.fair or self.chunks)
        self.on_failure: Handler | None = None

    @cached_property
    def function(self) -> Callable[..., Any]:
        """What a worker calls with the stored arguments. Mostly it is the `declared` one itself."""
        if self.is_async:
            return self._injector.call if self.codec.injected else self.declared
        is_wrapped = self.codec.injected or self._dependencies.around_threads
        return self._injector.call_in_thread if is_wrapped else self.declared

    def check(self) -> None:
        self.codec.check()
        if self.codec.injected:
            self._injector.graph()
        if self.origin:
            self.origin.check(self.name)
        if self.on_failure:
            self.on_failure.check()

    def admission(self, arguments: dict[str, Any], *, may_drop: bool) -> JobOptions:
        """The options that decide when a job may start: its gates, fair key and chunk."""
        options: JobOptions = self.fair.options(arguments) if self.fair else {}
        if self.shares_fair_gate and not self.fair:
            options["fair_key"] = ""
        if self.gates:
            first = self.gates[0]
            options["gate"], options["gate_key"] = first.name, first.key(arguments)
            if first.is_ordered:
                options["is_ordered"] = True
            if first.drops and may_drop:
                options["may_drop"] = True
        if len(self.gates) > 1:
            second = self.gates[1]
            options["next_gate"], options["next_gate_key"] = second.name, second.key(arguments)
        if self.chunks:
            options |= self.chunks.options(arguments)
        return options


@dataclass(frozen=True)
class Schedule:
    key: str
    timing: Timing
    job: NewJob


@dataclass
class Declarations:
    tasks: dict[str, TaskDefinition] = field(default_factory=dict)
    """By name, and by each alias."""
    remote_tasks: set[str] = field(default_factory=set)
    version: int = 0
    """Rises with each change to those two."""
    schedules: dict[str, Schedule] = field(default_factory=dict)
    signals: dict[str, Values] = field(default_factory=dict)
    """For checking a value that a person types."""
    hooks: Hooks = field(default_factory=Hooks)
    dependencies: Dependencies = field(default_factory=Dependencies)

    def add_task(self, task: TaskDefinition) -> None:
        names = [task.name, *task.aliases]
        for name in names:
            known = self.tasks.get(name)
            if known and not is_reimport(known.declared, task.declared):
                is_alias = not known.name == task.name == name
                remedy = "Drop the alias." if is_alias else "Give one another name=."
                raise ConfigError(f"Two tasks are named {name!r}. {remedy}")
        self.tasks.update(dict.fromkeys(names, task))
        self.version += 1
        if any(gate.policy.group for gate in task.gates):
            self._find_fair_gates()

    def add_remote_task(self, name: str) -> None:
        if name not in self.remote_tasks:
            self.remote_tasks.add(name)
            self.version += 1

    def _find_fair_gates(self) -> None:
        fair = {gate.name for task in self.tasks.values() if task.fair for gate in task.gates}
        for task in self.tasks.values():
            task.shares_fair_gate = any(gate.name in fair for gate in task.gates)

    def wrap_threads(self, hook: ThreadHook) -> None:
        self.dependencies.around_threads.append(hook)
        for task in self.tasks.values():
            vars(task).pop("function", None)

    def add_schedule(self, schedule: Schedule) -> None:
        known = self.schedules.setdefault(schedule.key, schedule)
        if known != schedule and self._meaning_of(known) != self._meaning_of(schedule):
            raise ConfigError(f"Two schedules have the key {schedule.key!r}")

    def _meaning_of(self, schedule: Schedule) -> object:
        """A secret is encrypted differently each time."""
        job, task = schedule.job, self.tasks.get(schedule.job[0])
        return schedule.timing, job[:3], task.codec.decode(job[3]) if task else job[3], job[4:]

    def limited_tasks(self) -> set[str]:
        return {
            name
            for name, task in self.tasks.items()
            if any(isinstance(gate.policy, Limit) for gate in task.gates)
        }

    def check(self) -> None:
        if problems := self.problems():
            raise ConfigError("\n".join(problems))

    def problems(self) -> list[str]:
        """What keeps these tasks from running, beyond what declaring them refuses."""
        problems = []
        groups: dict[str, tuple[str, Gate]] = {}
        for task in dict.fromkeys(self.tasks.values()):
            try:
                task.check()
            except ConfigError as error:
                problems.append(str(error))
            for gate in task.gates:
                first, other = groups.setdefault(gate.group, (task.name, gate))
                if (other.name, other.size, other.period) != (gate.name, gate.size, gate.period):
                    problems.append(
                        f"Tasks {first} and {task.name} give the group {gate.policy.group!r} "
                        "different terms"
                    )
        return problems


def _is_unbound_method(function: Callable[..., Any]) -> bool:
    """A `self` that is annotated with its class is stored like any other argument."""
    owner = function.__qualname__.rpartition(".")[0]
    if not owner or owner.endswith("<locals>") or inspect.ismethod(function):
        return False
    first = next(iter(functions.signature(function).parameters.values()), None)
    if first is None or first.name not in ("self", "cls"):
        return False
    return first.name == "cls" or first.annotation in (first.empty, Any, Self, "Self")


def _default_name(function: Callable[..., Any]) -> str:
    """module.function, where a script's module has the name that importing it would give."""
    module = function.__module__
    if module in ("__main__", "__mp_main__"):
        main = sys.modules[module]
        if getattr(main, "__spec__", None):
            module = main.__spec__.name  # type: ignore[union-attr]
        elif file := getattr(main, "__file__", None):
            path = Path(file).resolve()
            module = path.stem
            while (path := path.parent).joinpath("__init__.py").exists():
                module = f"{path.name}.{module}"
    return f"{module}.{function.__name__}"
