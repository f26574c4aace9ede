"""The keys of limits, rates and unique jobs, made from a job's arguments."""

import inspect
import re
import string
from collections.abc import Callable, Collection, Sequence
from typing import Any

from aioqueue._codec.canonical import (
    VERBATIM_TYPES,
    digest,
    exact,
    hidden,
    holds_hidden,
    readable,
    signed,
)
from aioqueue._codec.keyring import NO_KEYS, Keyring
from aioqueue._codec.secrets import SECRET_TYPES, check_not_masked, holds_secret
from aioqueue._core import checks, functions
from aioqueue._core.errors import ConfigError
from aioqueue._core.policies import Chunking, Fair, Limit, Rate, Unique, checked_weight
from aioqueue._tasks.new_jobs import JobOptions

Arguments = dict[str, Any]
KeyMaker = Callable[[Arguments], str]


class Gate:
    """A limit or a rate, as the semaphores that jobs must pass: one for each key."""

    def __init__(
        self,
        policy: Limit | Rate,
        task: str,
        names: Collection[str] | None,
        keyring: Keyring = NO_KEYS,
    ) -> None:
        self.policy = policy
        group = task if policy.group is None else checks.name("A group's name", policy.group)
        self.group = f"{type(policy).__name__.lower()}/{_escape(group)}"
        self.drops = isinstance(policy, Limit) and policy.on_conflict == "discard"
        self.is_ordered = isinstance(policy, Limit) and policy.ordered
        # These change the rank, and jobs that took the same keys in two orders would deadlock.
        kind = "dropping-" if self.drops else "ordered-" if self.is_ordered else ""
        self.name = kind + self.group
        self.key = (
            (lambda arguments: self.name)
            if policy.key is None
            else _key_maker(f"{self.name}/", policy.key, task, names, keyring)
        )
        self.size = policy.size
        self.period = (
            max(1, round(checks.seconds("per", policy.per) * 1000)) / 1000
            if isinstance(policy, Rate)
            else None
        )

    @property
    def rank(self) -> tuple[bool, ...]:
        """A job holds its first gate while it waits at its second, so the narrower comes first:
        what waits then holds up only its own key. One order for all tasks rules out deadlock.
        """
        is_limit = isinstance(self.policy, Limit)
        return not self.is_ordered, not self.drops, self.policy.key is None, is_limit


class FairRule:
    def __init__(
        self, policy: Fair, task: str, names: Collection[str] | None, keyring: Keyring = NO_KEYS
    ) -> None:
        self._key = _key_maker("", policy.key, task, names, keyring)
        self._weight = _weigher(policy.weight, task, names)

    def options(self, arguments: Arguments) -> JobOptions:
        options: JobOptions = {"fair_key": self._key(arguments)}
        if (weight := self._weight(arguments)) != 1:
            options["fair_weight"] = weight
        return options


class ChunkRule:
    """A task's first parameter takes the items. Jobs run together only if the others are equal."""

    def __init__(self, policy: Chunking, task: str, names: Sequence[str], keyring: Keyring) -> None:
        if not names:
            raise ConfigError(f"Task {task} is chunked, so its first parameter must take a list")
        self.size = policy.size
        self.parameter = names[0]
        self._within = policy.within
        self._keyring = keyring

    def group(self, arguments: Arguments) -> str:
        if len(arguments) == 1:
            return ""
        return signed(_all_arguments(**{**arguments, self.parameter: None}), self._keyring)

    def options(self, arguments: Arguments) -> JobOptions:
        group = self.group(arguments)
        return {"chunk_group": group, "chunk_size": self.size, "chunk_within": self._within}


class UniqueRule:
    def __init__(
        self, policy: Unique, task: str, names: Collection[str] | None, keyring: Keyring = NO_KEYS
    ) -> None:
        self.policy = policy
        key = _all_arguments if policy.key is None else policy.key
        self._key = _key_maker(f"{_escape(task)}/", key, task, names, keyring)

    def options(self, arguments: Arguments) -> JobOptions:
        options: JobOptions = {"unique_key": self._key(arguments)}
        if self.policy.during == "unfinished":
            options["until_end"] = True
        if self.policy.replace:
            options["replaces"] = True
        return options


def _weigher(
    weight: float | Callable[..., float], task: str, names: Collection[str] | None
) -> Callable[[Arguments], float]:
    if not callable(weight):
        fixed = checked_weight(weight)
        return lambda arguments: fixed
    if inspect.iscoroutinefunction(weight):
        raise ConfigError(f"Task {task}: a weight must be a plain function or a number")
    used, compute = _by_name(weight, task)
    _check_names("a weight", used, task, names)
    return lambda arguments: checked_weight(compute(arguments))


def _all_arguments(**arguments: object) -> str:
    """Two partial updates that clear different fields are equal models, but not duplicates."""
    text = exact(arguments, nulls=True)
    return hidden(text) if holds_hidden(text) else digest(text)


def _key_maker(
    prefix: str,
    key: str | Callable[..., object],
    task: str,
    names: Collection[str] | None,
    keyring: Keyring,
) -> KeyMaker:
    """`names` are the task's parameters, or None if it takes any."""
    if isinstance(key, str) and key.strip() in (names or ()):
        raise ConfigError(
            f"Task {task}: the key {key!r} is the same for every job. Did you mean '{{{key}}}'?"
        )
    used, compute = _template(key, task) if isinstance(key, str) else _function(key, task)
    _check_names("a key", used, task, names)

    def make(arguments: Arguments) -> str:
        text = signed(compute(arguments), keyring)
        check_not_masked(text, arguments)
        fits_index = len(text) <= checks.LONGEST_NAME and text.isprintable()
        return prefix + (text if fits_index else digest(text))

    return make


def _check_names(what: str, used: list[str], task: str, names: Collection[str] | None) -> None:
    for name in used:
        if names is not None and name not in names:
            raise ConfigError(
                f"Task {task}: {what} uses {name!r}, which is not one of its parameters."
                + checks.suggestion(name, names)
            )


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
    used, compute = _by_name(function, task)
    takes_all = _takes_any_name(function)

    def call(arguments: Arguments) -> str:
        key = compute(arguments)
        for name in () if takes_all else used:
            if isinstance(arguments[name], SECRET_TYPES) and not isinstance(key, SECRET_TYPES):
                check_not_masked(readable(key), arguments)
                return hidden(readable(key))  # the function may have unwrapped the secret
        return readable(key)

    return used, call


def _by_name(
    function: Callable[..., object], task: str
) -> tuple[list[str], Callable[[Arguments], object]]:
    """The arguments that a function names, and a way to call it with those."""
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise ConfigError(f"Task {task}: a key must be a template or a plain function")
    parameters = functions.signature(function).parameters.values()
    used = [
        each.name for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    if _takes_any_name(function):
        return used, lambda arguments: function(**arguments)
    return used, lambda arguments: function(**{name: arguments[name] for name in used})


def _takes_any_name(function: Callable[..., object]) -> bool:
    parameters = functions.signature(function).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)


def _escape(scope: str) -> str:
    return scope.replace("%", "%25").replace("/", "%2F")
