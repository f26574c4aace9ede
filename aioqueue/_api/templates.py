"""Turns a task's arguments into a job that is ready to insert."""

import dataclasses
from datetime import datetime
from typing import Any, Self

from aioqueue._client.backend import Backend
from aioqueue._codec.signatures import encode_untyped
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError, EnqueueError
from aioqueue._core.policies import Unique
from aioqueue._tasks.declarations import TaskDefinition
from aioqueue._tasks.keys import UniqueRule
from aioqueue._tasks.new_jobs import JobOptions, NewJob

UniqueOption = Unique | str | bool | None
"""A rule; its key (in `using`, a literal one); True for `Unique()`; False for none."""


class JobTemplate:
    """All that a task's jobs have in common. A remote task has no `definition`."""

    def __init__(
        self,
        backend: Backend,
        definition: TaskDefinition | None,
        *,
        name: str,
        queue: str,
        priority: int,
        unique: UniqueOption,
    ) -> None:
        self.backend = backend
        self.definition = definition
        self.name = name
        self.queue = checks.queue_name(queue)
        self.priority = checks.priority(priority)
        self.unique = self._unique_rule(unique)
        self.conn: Any = None
        self.time: JobOptions = {}

    def changed(
        self,
        conn: object,
        delay: Duration | None,
        at: datetime | None,
        queue: str | None,
        priority: int | None,
        unique: UniqueOption,
    ) -> Self:
        copy = object.__new__(type(self))  # several times faster than copy.copy
        copy.__dict__ = self.__dict__.copy()
        try:
            if conn is not None:
                copy.conn = conn
            if delay is not None or at is not None:
                copy.time = _time_option(delay, at)
            if queue is not None:
                copy.queue = checks.queue_name(queue)
            if priority is not None:
                copy.priority = checks.priority(priority)
            if unique is not None:
                copy.unique = self._unique_rule(self._for_one_call(unique))
        except ConfigError as error:
            raise EnqueueError(f"{self.name}: {error}") from None
        return copy

    def new_job(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NewJob:
        definition = self.definition
        if definition is not None:
            payload, arguments = definition.codec.encode(args, kwargs)
        elif args:
            raise EnqueueError(f"{self.name} is remote, so its arguments must be given by name")
        else:
            payload, arguments = encode_untyped(self.name, kwargs), kwargs
        if self.time or self.unique or (definition and (definition.gates or definition.fair)):
            return self.name, self.queue, self.priority, payload, self._options(arguments)
        return self.name, self.queue, self.priority, payload, None

    def _options(self, arguments: dict[str, Any]) -> JobOptions:
        options = self.time.copy()
        try:
            if definition := self.definition:
                arguments = definition.codec.defaults | arguments
                options |= definition.admission(arguments, may_drop=True)
            if self.unique:
                options |= self.unique.options(arguments)
        except Exception as error:
            raise EnqueueError(f"{self.name}: its key cannot be made: {error!r}") from error
        return options

    def _for_one_call(self, unique: UniqueOption) -> UniqueOption:
        """A string is the key itself, since it may hold anything. The task's other terms stay."""
        policy = self.unique.policy if self.unique else Unique()
        if unique is True:
            return policy
        if not isinstance(unique, str):
            return unique
        for name in self.definition.codec.names if self.definition else ():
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
            unique, self.name, self.definition.parameters if self.definition else None
        )


def _time_option(delay: Duration | None, at: datetime | None) -> JobOptions:
    if at is None:
        return {"delay": checks.seconds("delay", delay)}
    if delay is not None:
        raise ConfigError("give delay or at, not both")
    return {"due_at": checks.moment("at", at).isoformat()}
