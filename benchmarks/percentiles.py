"""Sums up a series of delays."""

import statistics
from collections.abc import Sequence

from benchmarks.scenario import Figure


def median_and_p99(seconds: Sequence[float], label: str = "") -> list[Figure]:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    prefix = f"{label}, " if label else ""
    return [
        Figure(f"{prefix}median", cuts[49] * 1000, "ms"),
        Figure(f"{prefix}p99", cuts[98] * 1000, "ms"),
    ]
