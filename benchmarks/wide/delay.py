"""A loopback proxy that adds about a millisecond to each round trip, or limits the bandwidth."""

import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from benchmarks.database import HOST, connected, dsn_for
from benchmarks.scenario import Figure, Run, Trial

# Threads sleep this precisely; an event loop's timers round up to a millisecond.
ONE_WAY = 0.0004
SLOW_CHUNK, THIN_CHUNK = 2**20, 2**16


async def over_slow_network(run: Run, trial: Trial) -> list[Figure]:
    with _proxy(trial.dsn) as dsn:
        return await run(replace(trial, dsn=dsn))


async def over_thin_link(run: Run, bytes_a_second: float, trial: Trial) -> list[Figure]:
    link = threading.Lock()  # all connections share it, a chunk at a time

    def transmit(size: int) -> None:
        with link:
            time.sleep(size / bytes_a_second)

    with _proxy(trial.dsn, transmit, THIN_CHUNK) as dsn:
        return await run(replace(trial, dsn=dsn))


async def added_round_trip(trial: Trial) -> list[Figure]:
    """What the proxy really adds on this machine."""
    with _proxy(trial.dsn) as dsn:
        added = await _round_trip(dsn, trial.size) - await _round_trip(trial.dsn, trial.size)
    return [Figure("", 1000 * added, "ms")]


async def _round_trip(dsn: str, count: int) -> float:
    times = []
    async with connected(dsn) as database:
        for _ in range(count):
            began = time.monotonic()
            await database.execute("SELECT")
            times.append(time.monotonic() - began)
    return statistics.median(times)


def _travel(size: int) -> None:
    time.sleep(ONE_WAY)


@contextmanager
def _proxy(
    dsn: str, hold: Callable[[int], None] = _travel, chunk: int = SLOW_CHUNK
) -> Iterator[str]:
    target = urlsplit(dsn)

    def forward(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):  # either end may hang up at any time
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(chunk):
                hold(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((HOST, target.port)) as server:
                threading.Thread(target=forward, args=(server, self.request), daemon=True).start()
                forward(self.request, server)

    class Proxy(ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 100

    with Proxy((HOST, 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield dsn_for(proxy.server_address[1], target.path.lstrip("/"))
        finally:
            proxy.shutdown()
