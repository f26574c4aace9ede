"""Turns a task's arguments into a job that is ready to insert."""

import dataclasses
import json
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from aioqueue._api.after_commit import Outbox, Promise
from aioqueue._api.handles import prerequisites
from aioqueue._client.backend import Backend
from aioqueue._codec.signatures import encode_untyped
from aioqueue._core import checks
from aioqueue._core.checks import Duration
from aioqueue._core.errors import AioQueueError, ConfigError, EnqueueError
from aioqueue._core.policies import Unique
from aioqueue._store.submissions import Receipt
from aioqueue._tasks.declarations import TaskDefinition
from aioqueue._tasks.keys import UniqueRule
from aioqueue._tasks.new_jobs import JobOptions, NewJob, stored, without_uniqueness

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
        expires: Duration | None = None,
    ) -> None:
        self.backend = backend
        self.definition = definition
        self.name = name
        self.queue = checks.queue_name(queue)
        self.priority = checks.priority(priority)
        self.unique = self._unique_rule(unique)
        self.conn: Any = None
        self.time: JobOptions = {}
        self.after: dict[int, Receipt | None] = {}
        self.fixed: JobOptions = {} if expires is None else _expiry_option(expires)
        """The other options that do not depend on the arguments."""

    def changed(
        self,
        conn: object,
        delay: Duration | None,
        at: datetime | None,
        queue: str | None,
        priority: int | None,
        unique: UniqueOption,
        expires: Duration | None,
        after: object,
        on_failure: NewJob | None,
        after_commit: object,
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
            if expires is not None:
                copy.fixed = copy.fixed | _expiry_option(expires)
            if on_failure is not None:
                copy.fixed = copy.fixed | {"on_failure": stored(without_uniqueness(on_failure))}
            if after is not None:
                copy.after = prerequisites(after, self.backend)
            if after_commit is not None:
                if conn is not None:
                    raise ConfigError("give conn or after_commit, not both")
                copy.conn = Outbox.of(self.backend, after_commit)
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
        options = None
        if self.unique or (definition and definition.needs_admission):
            options = self._options(arguments)
        elif self.time or self.fixed:
            options = self.time | self.fixed
        if self.after:
            options = (options or {}) | self._prerequisites()
        if (context := self.backend.hooks.context) and (metadata := context.capture()):
            options = (options or {}) | {"metadata": metadata}
        return self.name, self.queue, self.priority, payload, options

    def stored_job(self, payload: str) -> NewJob:
        """For arguments that are JSON already. If they do not fit, the job says so when it runs."""
        options = self.time | self.fixed
        with suppress(AioQueueError):
            options = self._options(self.decoded(payload))
        return without_uniqueness((self.name, self.queue, self.priority, payload, options))

    def decoded(self, payload: str) -> dict[str, Any]:
        return self.definition.codec.decode(payload) if self.definition else json.loads(payload)

    @property
    def can_be_stored(self) -> bool:
        """Whether its jobs can be enqueued later, by the database."""
        return self.conn is None and not self.after

    def _prerequisites(self) -> JobOptions:
        for job_id, origin in self.after.items():
            if isinstance(origin, Promise) and origin.outbox not in (None, self.conn):
                raise EnqueueError(
                    f"{self.name}: after= names job {job_id}, whose session has not committed. "
                    "Give both the same after_commit."
                )
        transactions = [each.transaction if each else None for each in self.after.values()]
        return {"prerequisites": list(self.after), "prerequisite_transactions": transactions}

    def _options(self, arguments: dict[str, Any]) -> JobOptions:
        options = self.time | self.fixed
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
            unique,
            self.name,
            self.definition.parameters if self.definition else None,
            self.backend.keyring,
        )


def _expiry_option(expires: Duration) -> JobOptions:
    return {"expires_after": checks.seconds("expires", expires, positive=True)}


def _time_option(delay: Duration | None, at: datetime | None) -> JobOptions:
    if at is None:
        return {"delay": checks.seconds("delay", delay)}
    if delay is not None:
        raise ConfigError("give delay or at, not both")
    return {"due_at": checks.moment("at", at).isoformat()}
