"""The keys of limits, rates and unique jobs, made from a job's arguments."""

import inspect
import re
import string
from collections.abc import Callable, Collection
from typing import Any

from aioqueue._codec.canonical import VERBATIM_TYPES, digest, exact, readable
from aioqueue._codec.secrets import SECRET_TYPES, check_not_masked, holds_secret
from aioqueue._core import checks, functions
from aioqueue._core.errors import ConfigError
from aioqueue._core.policies import Key, Limit, Rate, Unique

Arguments = dict[str, Any]
KeyMaker = Callable[[Arguments], str]


class Gate:
    """A limit or a rate, as the semaphore that a job must pass."""

    def __init__(self, policy: Limit | Rate, task: str, names: Collection[str] | None) -> None:
        self.policy = policy
        group = task if policy.group is None else checks.name("A group's name", policy.group)
        self.group = f"{type(policy).__name__.lower()}/{_escape(group)}"
        self.drops = isinstance(policy, Limit) and policy.on_conflict == "discard"
        # Dropping changes the rank, and jobs that took the same keys in two orders would deadlock.
        self.scope = f"dropping-{self.group}" if self.drops else self.group
        self.key = _key_maker(self.scope, policy.key, task, names)
        self.terms: dict[str, Any] = {"size": policy.size}
        milliseconds = ""
        if isinstance(policy, Rate):
            period = max(1, round(checks.seconds("per", policy.per) * 1000))
            self.terms["period"] = period / 1000
            milliseconds = str(period)
        self._slot_prefix = f"{policy.size} {milliseconds} "

    @property
    def rank(self) -> tuple[bool, ...]:
        """A job holds its first gate while it waits at its second, so the narrower comes first:
        what waits then holds up only its own key. One order for all tasks rules out deadlock.
        """
        return not self.drops, self.policy.key is None, isinstance(self.policy, Limit)

    def stored(self, arguments: Arguments, *, may_drop: bool) -> dict[str, Any]:
        gate = {"key": self.key(arguments), **self.terms}
        if self.drops and may_drop:
            gate["discard"] = True
        return gate

    def slot(self, arguments: Arguments) -> str:
        return f"{self._slot_prefix}{self.key(arguments)};"


class UniqueRule:
    def __init__(self, policy: Unique, task: str, names: Collection[str] | None) -> None:
        self.policy = policy
        key = _all_arguments if policy.key is None else policy.key
        self._key = _key_maker(_escape(task), key, task, names)

    def stored(self, arguments: Arguments) -> dict[str, Any]:
        unique = {"key": self._key(arguments), "during": self.policy.during}
        return {**unique, "replace": True} if self.policy.replace else unique


def _all_arguments(**arguments: object) -> str:
    """Two partial updates that clear different fields are equal models, but not duplicates."""
    return digest(exact(arguments, nulls=True))


def _key_maker(scope: str, key: Key, task: str, names: Collection[str] | None) -> KeyMaker:
    """`names` are the task's parameters, or None if it takes any."""
    if key is None:
        return lambda arguments: scope
    if isinstance(key, str) and key.strip() in (names or ()):
        raise ConfigError(
            f"Task {task}: the key {key!r} is the same for every job. Did you mean '{{{key}}}'?"
        )
    used, compute = _template(key, task) if isinstance(key, str) else _function(key, task)
    for name in used:
        if names is not None and name not in names:
            raise ConfigError(
                f"Task {task}: a key uses {name!r}, which is not one of its parameters."
                + checks.suggestion(name, names)
            )

    def make(arguments: Arguments) -> str:
        text = compute(arguments)
        check_not_masked(text, arguments)
        fits_index = len(text) <= checks.LONGEST_NAME and text.isprintable()
        return f"{scope}/{text if fits_index else digest(text)}"

    return make


def _template(template: str, task: str) -> tuple[list[str], KeyMaker]:
    try:
        fields = [field for _, field, _, _ in string.Formatter().parse(template)]
    except ValueError as error:
        raise ConfigError(f"Task {task}: the key {template!r} is malformed: {error}") from None
    used = [re.split(r"[.\[]", field)[0] for field in fields if field is not None]

    def fill(arguments: Arguments) -> str:
        for name in used:
            if type(arguments[name]) not in VERBATIM_TYPES:
                return _KeyFormatter().vformat(template, (), arguments)
        return template.format_map(arguments)  # the same text, several times faster

    return used, fill


class _KeyFormatter(string.Formatter):
    def convert_field(self, value: object, conversion: str | None) -> object:
        if conversion and holds_secret(value):
            return readable(value)
        return super().convert_field(value, conversion)

    def format_field(self, value: object, format_spec: str) -> str:
        return format(value, format_spec) if format_spec else readable(value)


def _function(function: Callable[..., object], task: str) -> tuple[list[str], KeyMaker]:
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise ConfigError(f"Task {task}: a key must be a template or a plain function")
    parameters = functions.signature(function).parameters.values()
    used = [
        each.name for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return used, lambda arguments: readable(function(**arguments))

    def call(arguments: Arguments) -> str:
        key = function(**{name: arguments[name] for name in used})
        for name in used:
            if isinstance(arguments[name], SECRET_TYPES) and not isinstance(key, SECRET_TYPES):
                check_not_masked(readable(key), arguments)
                return digest(readable(key))  # the function may have unwrapped the secret
        return readable(key)

    return used, call


def _escape(scope: str) -> str:
    return scope.replace("%", "%25").replace("/", "%2F")
