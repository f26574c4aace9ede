"""Durations, counted in buckets that each reach 19% further than the last."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

_SHORTEST = 0.00001
_BUCKETS_PER_DOUBLING = 4
_EDGES = [_SHORTEST * 2 ** (n / _BUCKETS_PER_DOUBLING) for n in range(45 * _BUCKETS_PER_DOUBLING)]
_MOST_SAMPLED = 1000
_random = random.Random()  # an app may have seeded the shared one


@dataclass(slots=True)
class Histogram:
    weights: dict[int, float] = field(default_factory=dict)

    def __add__(self, other: Histogram) -> Histogram:
        sums = {n: self.weights.get(n, 0) + weight for n, weight in other.weights.items()}
        return Histogram(self.weights | sums)

    def note(self, durations: Sequence[float]) -> None:
        """Of very many, a sample stands for all."""
        sample = durations
        if len(durations) > _MOST_SAMPLED:
            sample = _random.choices(durations, k=_MOST_SAMPLED)
        for bucket, count in Counter(map(partial(bisect, _EDGES), sample)).items():
            weight = count * len(durations) / len(sample)
            self.weights[bucket] = self.weights.get(bucket, 0) + weight

    def percentile(self, percent: float) -> float | None:
        """In seconds: the middle of its bucket."""
        rank, reached = sum(self.weights.values()) * percent / 100, 0.0
        for bucket, weight in sorted(self.weights.items()):
            if (reached := reached + weight) >= rank:
                return float(_SHORTEST * 2 ** ((bucket - 0.5) / _BUCKETS_PER_DOUBLING))
        return None
