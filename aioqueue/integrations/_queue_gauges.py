"""The metrics that come from the database, counted when scraped, but never often."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from aioqueue._api.app import AioQueue
from aioqueue._core.records import UNFINISHED_STATES, QueueStats

_SHORTEST_REST = 5.0
_REST_PER_SECOND_COUNTING = 20
_LONGEST_WAIT = 2.0


class QueueGauges(Collector):
    def __init__(self, jobs: AioQueue) -> None:
        self._jobs = jobs
        self._stats: list[QueueStats] | None = None
        self._counting: concurrent.futures.Future[None] | None = None
        self._next_count_at = 0.0
        self._lock = threading.Lock()

    def describe(self) -> Iterator[GaugeMetricFamily]:
        """Without this, registering would collect."""
        return self._families(None)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        self._refresh()
        return self._families(self._stats)

    def _refresh(self) -> None:
        """Concurrent scrapes share one count. If it is slow, they get the one before."""
        client = self._jobs.backend.any_client()
        if client is None:
            self._stats, self._counting, self._next_count_at = None, None, 0
            return
        with self._lock:
            is_idle = self._counting is None or self._counting.done()
            if is_idle and time.monotonic() >= self._next_count_at:
                self._counting = asyncio.run_coroutine_threadsafe(self._count(), client.loop)
            counting = self._counting
        if counting and asyncio._get_running_loop() is not client.loop:  # or it would block it
            concurrent.futures.wait([counting], _LONGEST_WAIT)

    async def _count(self) -> None:
        began = time.monotonic()
        try:
            self._stats = await self._jobs.admin.stats()
            rest = _REST_PER_SECOND_COUNTING * (time.monotonic() - began)
        except Exception:  # no gauges are better than old ones that look current
            self._stats, rest = None, time.monotonic() - began
        self._next_count_at = time.monotonic() + max(rest, _SHORTEST_REST)

    def _families(self, stats: list[QueueStats] | None) -> Iterator[GaugeMetricFamily]:
        def gauge(name: str, help: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"aioqueue_{name}", help, labels=labels)

        up = gauge("database_up", "Whether the queues could be counted.")
        depth = gauge("queue_jobs", "Unfinished jobs.", "queue", "state")
        age = gauge("queue_oldest_ready_seconds", "The oldest ready job's wait.", "queue")
        paused = gauge("queue_paused", "Whether the queue is paused.", "queue")
        up.add_metric([], stats is not None)
        for queue in () if stats is None else self._with_empty_queues(stats):
            for state in UNFINISHED_STATES:
                depth.add_metric([queue.name, state.value], getattr(queue, state))
            oldest = queue.oldest_ready_age
            age.add_metric([queue.name], oldest.total_seconds() if oldest else 0)
            paused.add_metric([queue.name], queue.paused)
        yield from (up, depth, age, paused)

    def _with_empty_queues(self, stats: list[QueueStats]) -> list[QueueStats]:
        """A series that vanishes whenever its queue is empty breaks graphs and alerts."""
        empty = {task.queue for task in self._jobs.tasks.values()} - {each.name for each in stats}
        return stats + [QueueStats(name, 0, 0, 0, 0, 0, None, False) for name in sorted(empty)]
