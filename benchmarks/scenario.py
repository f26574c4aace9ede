"""What a scenario is, what one run of it is given, and what it gives back."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchmarks.systems.roster import System

QUICK_DIVISOR = 10


class CheckFailed(Exception):
    """A run did not do the work that its figure would claim."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise CheckFailed(f"{what}: found {found}, expected {wanted}")


class Figure(NamedTuple):
    label: str
    value: float
    unit: str
    """Higher is better for a unit that ends in "/s", and lower for any other."""

    def __str__(self) -> str:
        return f"{self.label} {readable(self.value)} {self.unit}".strip()


def readable(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Trial:
    """One run of one scenario by one system, in an empty database."""

    system: System
    dsn: str
    direct_dsn: str
    """For checks, which go around any proxy or pooler in `dsn`."""
    size: int


Run = Callable[[Trial], Coroutine[Any, Any, list[Figure]]]


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    run: Run
    size: int
    size_unit: str = "jobs"
    smaller: Mapping[str, int] = field(default_factory=dict)
    """Sizes for the systems that would take too long over the full one."""
    skips: Mapping[str, str] = field(default_factory=dict)
    """Why a system cannot take part."""
    remark: str = ""
    systems: tuple[str, ...] = ("aioqueue",)
    rounds: int = 3
    time_limit: float | None = 300
    shrinks: bool = True
    """False where the size is the point of the scenario, so a quick run keeps it."""
    baseline: str | None = None
    """The scenario with aioqueue's own figure to compare this one's with."""

    def size_for(self, system: str, quick: bool) -> int:
        size = self.smaller.get(system, self.size)
        return size // QUICK_DIVISOR if quick and self.shrinks else size
