"""Medians, spreads and ratios."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.runner import Entry
from benchmarks.scenario import Scenario


@dataclass
class Row:
    """One figure of one scenario, with each system's value in every round."""

    scenario: Scenario
    label: str
    unit: str
    samples: dict[str, list[float]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.scenario.title, self.label]))

    @property
    def higher_is_better(self) -> bool:
        return self.unit.endswith("/s")

    def median(self, system: str) -> float:
        return statistics.median(self.samples[system])

    def spread(self, system: str) -> float | None:
        """Half the range, as a share of the median."""
        values, median = self.samples[system], self.median(system)
        return (max(values) - min(values)) / 2 / median if len(values) > 1 and median else None

    def best_peer(self) -> str | None:
        peers = [system for system in self.samples if system != "aioqueue"]
        return (max if self.higher_is_better else min)(peers, key=self.median, default=None)

    def lead(self) -> float | None:
        """How many times better than the best peer aioqueue is. Below 1, the peer wins."""
        peer = self.best_peer()
        if peer is None or "aioqueue" not in self.samples:
            return None
        ratio = self.median("aioqueue") / self.median(peer)
        return ratio if self.higher_is_better else 1 / ratio

    def share_of_baseline(self, rows: Sequence["Row"]) -> float | None:
        for other in rows:
            measured = "aioqueue" in self.samples and "aioqueue" in other.samples
            if measured and other.scenario.name == self.scenario.baseline:
                return self.median("aioqueue") / other.median("aioqueue")
        return None


def summarise(entries: Sequence[Entry]) -> list[Row]:
    """Leaves out a system that failed in any round."""
    rows: dict[tuple[str, str, str], Row] = {}
    for entry in entries:
        for figures in [] if entry.error else entry.rounds:
            for label, value, unit in figures:
                key = entry.scenario.name, label, unit
                row = rows.setdefault(key, Row(entry.scenario, label, unit))
                row.samples.setdefault(entry.system, []).append(value)
    return list(rows.values())
