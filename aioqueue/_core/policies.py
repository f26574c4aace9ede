"""The rules that a task can declare."""

import inspect
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal, cast

from aioqueue._core import checks, functions
from aioqueue._core.checks import Duration
from aioqueue._core.errors import ConfigError
from aioqueue._core.problems import collectable

Key = str | Callable[..., object] | None
"""A template over the task's arguments, such as "{account_id}", or a function of them."""

ErrorTypes = type[BaseException] | tuple[type[BaseException], ...]


def exponential_wait(attempt: int) -> float:
    """About 2, 4, 8... seconds, up to an hour. The jitter spreads jobs that failed together."""
    return min(2.0 ** min(attempt, 12), 3600) * random.uniform(0.75, 1)


@dataclass(frozen=True)
class Retry:
    """Runs a job again when it raises one of `on`, until it has done so `attempts` times.

    `wait` is a duration, or a function of how many times that has happened and, if it takes
    a second argument, the error. With `queue` or `priority`, the job moves there for its retry.
    """

    attempts: int = 5
    wait: Duration | Callable[[int], Duration] | Callable[[int, Any], Duration] = exponential_wait
    on: ErrorTypes = Exception
    _: KW_ONLY
    queue: str | None = None
    priority: int | None = None

    @collectable
    def __post_init__(self) -> None:
        checks.integer("Retry's attempts", self.attempts, 1)
        if callable(self.wait):
            _check_wait_function(self.wait)
        else:
            checks.seconds("Retry's wait", self.wait)
        object.__setattr__(self, "on", checks.error_types("Retry's on", self.on))
        if self.queue is not None:
            object.__setattr__(self, "queue", checks.queue_name(self.queue))
        if self.priority is not None:
            checks.priority(self.priority)

    @cached_property
    def name(self) -> str:
        """What its errors are counted under, so that rules can be added and reordered."""
        kinds = checks.error_types("on", self.on)
        return " ".join(sorted(f"{kind.__module__}.{kind.__qualname__}" for kind in kinds))

    def seconds_after(self, attempt: int, error: BaseException) -> float:
        """How long to wait after that attempt has failed."""
        wait: Any = self.wait
        if callable(wait):
            wait = wait(attempt, error) if self._wait_takes_error else wait(attempt)
        return checks.seconds("Retry's wait", wait)

    @cached_property
    def _wait_takes_error(self) -> bool:
        """An optional second parameter, as in `lambda attempt, base=2`, is for something else."""
        wait: Any = self.wait
        try:
            names = list(functions.signature(wait).parameters)
        except ValueError:  # some built-ins have no signature
            return False
        return functions.takes(wait, 2) and (
            names[1:2] == ["error"] or not functions.takes(wait, 1)
        )


def _check_wait_function(wait: Callable[..., object]) -> None:
    if inspect.iscoroutinefunction(wait) or functions.is_generator(wait):
        raise ConfigError("Retry's wait must be a plain function that returns a duration")
    if not (functions.takes(wait, 1) or functions.takes(wait, 2)):
        raise ConfigError(
            f"Retry's wait must take (attempt) or (attempt, error), not {functions.signature(wait)}"
        )


RetryRules = Retry | Sequence[Retry] | None


def retry_rules(rules: RetryRules) -> tuple[Retry, ...]:
    listed = () if rules is None else tuple(rules) if isinstance(rules, Sequence) else (rules,)
    if not all(isinstance(rule, Retry) for rule in listed):
        raise ConfigError(f"retry must be a Retry or a list of them, not {rules!r}")
    return listed


@dataclass(frozen=True)
class Limit:
    """At most `size` jobs per key run at once, across all processes.

    Tasks that name one `group` share their slots. With `ordered`, a key's jobs run strictly in the
    order of their ids.
    """

    size: int
    key: Key = None
    group: str | None = None
    on_conflict: Literal["block", "discard"] = "block"
    ordered: bool = False

    @collectable
    def __post_init__(self) -> None:
        checks.integer("A Limit's size", self.size, 1, 10_000)
        on_conflict = checks.choice("on_conflict", self.on_conflict, ("block", "discard"))
        object.__setattr__(self, "on_conflict", on_conflict)
        checks.flag("A Limit's ordered", self.ordered)
        if self.ordered and (self.size != 1 or on_conflict != "block"):
            raise ConfigError('An ordered Limit must have the size 1, and on_conflict="block"')


@dataclass(frozen=True)
class Rate:
    """At most `size` jobs per key start in any period of `per`, across all processes."""

    size: int
    per: Duration = 60
    key: Key = None
    group: str | None = None

    @collectable
    def __post_init__(self) -> None:
        checks.integer("A Rate's size", self.size, 1)
        checks.seconds("A Rate's per", self.per, positive=True)


@dataclass(frozen=True)
class Fair:
    """Within a queue and priority, the keys that have waiting jobs take turns.

    A `weight` of 3 gets three turns for another's one. It may be a function of the arguments.
    """

    key: str | Callable[..., object]
    weight: float | Callable[..., float] = 1

    @collectable
    def __post_init__(self) -> None:
        is_template = isinstance(self.key, str) and self.key.strip()
        if self.key is Fair or not (is_template or callable(self.key)):
            raise ConfigError(
                'A fair key must be a template such as "{tenant}", or a function, '
                f"not {self.key!r}"
            )
        if not callable(self.weight):
            checked_weight(self.weight)


def checked_weight(weight: object) -> float:
    is_number = isinstance(weight, Real | Decimal) and not isinstance(weight, bool)
    with suppress(OverflowError, ValueError):  # a huge integer, a signalling NaN
        if is_number and 0.001 <= (number := float(cast(float, weight))) <= 1000:
            return number
    raise ConfigError(f"A fair weight must be a number from 0.001 to 1000, not {weight!r:.100}")


@dataclass(frozen=True)
class Chunking:
    """Up to `size` waiting jobs run in one call, or those that there are after `within` seconds."""

    size: int
    within: float


@dataclass(frozen=True)
class Unique:
    """One job per key (by default, all the arguments) while it is waiting, or unfinished.

    With `replace`, a duplicate gives the waiting job its arguments and time: a debounce.
    """

    key: Key = None
    _: KW_ONLY
    during: Literal["waiting", "unfinished"] = "waiting"
    replace: bool = False

    @collectable
    def __post_init__(self) -> None:
        during = checks.choice("Unique's during", self.during, ("waiting", "unfinished"))
        object.__setattr__(self, "during", during)


class Snooze(Exception):
    """Raise it in a job to run the job again after `delay`, without using an attempt.

    With `whole_rate`, no job of this job's `Rate` key starts for that long.
    """

    def __init__(self, delay: Duration, *, whole_rate: bool = False) -> None:
        super().__init__(delay)
        checks.flag("Snooze's whole_rate", whole_rate)
        self.whole_rate = whole_rate
        # One that is worked out from a deadline may just have passed.
        self.seconds = checks.seconds("Snooze's delay", delay, clamps=True)
