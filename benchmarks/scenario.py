"""What a scenario is, what one run of it is given, and what it gives back."""

import math
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from benchmarks.systems.roster import AIOQUEUE, VERSIONS, System

PATIENCE = 30


class CheckFailed(Exception):
    """A run did not do the work that its figure would claim."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise CheckFailed(f"{what}: found {found}, expected {wanted}")


class Figure(NamedTuple):
    label: str
    value: float
    """Infinite for something that had not happened when the trial's patience ran out."""
    unit: str
    """Higher is better for one that ends in "/s" or starts with "% of", and lower for any other."""
    at: float | None = None
    """Seconds into the run, for a point of a series."""


def readable(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Trial:
    """One run of one scenario by one system, in a database of its own."""

    system: System
    dsn: str
    direct_dsn: str
    """For checks, which go around any proxy or pooler in `dsn`."""
    size: int
    patience: float
    """Seconds for which to watch a worker that may stall."""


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
    systems: tuple[str, ...] = VERSIONS
    rounds: int = 3
    time_limit: float | None = 300
    shrinks: bool = True
    """False where the size is the point of the scenario, so it is never scaled."""
    baseline: str | None = None
    """The scenario with aioqueue's own figure to compare this one's with."""
    seed: Run | None = None
    """Fills a database once for each system. Every round gets a copy."""
    patience: float = PATIENCE

    def size_for(self, system: str, scale: float) -> int:
        size = self.smaller.get(system, self.size)
        return max(2, round(size * scale)) if self.shrinks else size

    def readable(self, value: float) -> str:
        return f"none in {self.patience:g} s" if value == math.inf else readable(value)

    def describe(self, figure: Figure) -> str:
        unit = "" if figure.value == math.inf else figure.unit
        return f"{figure.label} {self.readable(figure.value)} {unit}".strip()


# For what neither the release nor a peer can do.
Alone = partial(Scenario, systems=(AIOQUEUE.name,))
