"""The rules that a task can declare."""

import random
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from aioqueue._core import checks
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
    """Runs a job up to `attempts` times in all while it raises one of `on`.

    `wait` is a duration, or a function of the number of the attempt that failed.
    """

    attempts: int = 5
    wait: Duration | Callable[[int], Duration] = exponential_wait
    on: ErrorTypes = Exception

    @collectable
    def __post_init__(self) -> None:
        checks.integer("Retry's attempts", self.attempts, 1)
        if not callable(self.wait):
            checks.seconds("Retry's wait", self.wait)
        object.__setattr__(self, "on", checks.error_types("Retry's on", self.on))

    def seconds_after(self, attempt: int) -> float:
        wait = self.wait(attempt) if callable(self.wait) else self.wait
        return checks.seconds("Retry's wait", wait)


RetryRules = Retry | Sequence[Retry] | None


def retry_rules(rules: RetryRules) -> tuple[Retry, ...]:
    listed = () if rules is None else tuple(rules) if isinstance(rules, Sequence) else (rules,)
    if not all(isinstance(rule, Retry) for rule in listed):
        raise ConfigError(f"retry must be a Retry or a list of them, not {rules!r}")
    return listed


@dataclass(frozen=True)
class Limit:
    """At most `size` jobs per key run at once, across all processes.

    Tasks that name one `group` share their slots.
    """

    size: int
    key: Key = None
    group: str | None = None
    on_conflict: Literal["block", "discard"] = "block"

    @collectable
    def __post_init__(self) -> None:
        checks.integer("A Limit's size", self.size, 1, 10_000)
        on_conflict = checks.choice("on_conflict", self.on_conflict, ("block", "discard"))
        object.__setattr__(self, "on_conflict", on_conflict)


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
    """Raise it in a job to run the job again after `delay`, without using an attempt."""

    def __init__(self, delay: Duration) -> None:
        super().__init__(delay)
        # One that is worked out from a deadline may just have passed.
        self.seconds = checks.seconds("Snooze's delay", delay, clamps=True)
