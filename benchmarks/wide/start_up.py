"""How long commands take that have next to nothing to do."""

import os
import statistics
import sys
import time

import anyio

from aioqueue import AioQueue
from benchmarks.scenario import Figure, Trial

COMMANDS = {
    "--help": ["--help"],
    "migrate, up to date": ["migrate"],
    "status": ["status"],
    "run --drain, empty": ["run", "benchmarks.wide.empty_app:jobs", "--drain"],
}


async def cli_start_up(trial: Trial) -> list[Figure]:
    await AioQueue(trial.dsn).migrate()
    figures = []
    for label, arguments in COMMANDS.items():
        times = [await _time(trial.dsn, arguments) for _ in range(trial.size)]
        figures.append(Figure(label, 1000 * statistics.median(times), "ms"))
    return figures


async def _time(dsn: str, arguments: list[str]) -> float:
    began = time.monotonic()
    command = [sys.executable, "-m", "aioqueue", *arguments]
    await anyio.run_process(command, env=os.environ | {"AIOQUEUE_DSN": dsn})
    return time.monotonic() - began
