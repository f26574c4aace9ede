"""Medians, spreads and ratios."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.runner import Entry
from benchmarks.scenario import Scenario
from benchmarks.systems.roster import AIOQUEUE, VERSIONS, WORKFLOW_ENGINES


@dataclass
class Row:
    """One figure of one scenario, with each system's value in every round."""

    scenario: Scenario
    label: str
    unit: str
    at: float | None
    samples: dict[str, list[float]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.scenario.title, self.label]))

    @property
    def name(self) -> str:
        return ": ".join(filter(None, [self.scenario.name, self.label]))

    @property
    def higher_is_better(self) -> bool:
        return self.unit.endswith("/s") or self.unit.startswith("% of")

    def median(self, system: str) -> float:
        return statistics.median(self.samples[system])

    def spread(self, system: str) -> float | None:
        """Half the range, as a share of the median."""
        values = self.samples[system]
        half_range = (max(values) - min(values)) / 2
        return _ratio(half_range, self.median(system)) if len(values) > 1 else None

    def best_peer(self) -> str | None:
        peers = [system for system in self.samples if system not in VERSIONS]
        return (max if self.higher_is_better else min)(peers, key=self.median, default=None)

    def lead_over(self, system: str | None) -> float | None:
        """How many times better aioqueue is. Below 1, the other wins."""
        if system not in self.samples or AIOQUEUE.name not in self.samples:
            return None
        ours, theirs = self.median(AIOQUEUE.name), self.median(system)
        return _ratio(ours, theirs) if self.higher_is_better else _ratio(theirs, ours)

    def share_of_baseline(self, rows: Sequence[Row]) -> float | None:
        for other in rows:
            same = (other.scenario.name, other.label) == (self.scenario.baseline, self.label)
            if same and AIOQUEUE.name in self.samples and AIOQUEUE.name in other.samples:
                return _ratio(self.median(AIOQUEUE.name), other.median(AIOQUEUE.name))
        return None


def _ratio(dividend: float, divisor: float) -> float | None:
    """None where a stall has left nothing to divide."""
    return dividend / divisor if divisor and math.isfinite(dividend + divisor) else None


def summarise(entries: Sequence[Entry]) -> list[Row]:
    """Leaves out a system that failed in any round."""
    rows: dict[tuple[object, ...], Row] = {}
    for entry in entries:
        for figures in [] if entry.error else entry.rounds:
            for label, value, unit, at in figures:
                key = entry.scenario.name, label, unit, at
                row = rows.setdefault(key, Row(entry.scenario, label, unit, at))
                row.samples.setdefault(entry.system, []).append(value)
    return list(rows.values())


def compared(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows that a peer has too, by the kind of peer."""
    kinds: dict[str, list[Row]] = {}
    for row in rows:
        if peer := row.best_peer():
            kinds.setdefault("workflows" if peer in WORKFLOW_ENGINES else "jobs", []).append(row)
    return kinds
