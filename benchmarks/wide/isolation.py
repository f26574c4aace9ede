"""Gives a scenario that hosts aioqueue itself a fresh process."""

import asyncio
import multiprocessing
from functools import partial

import uvloop

from benchmarks.logs import discard_stdout
from benchmarks.scenario import Figure, Run, Trial


def isolated(run: Run) -> Run:
    return partial(_in_new_process, run)


async def _in_new_process(run: Run, trial: Trial) -> list[Figure]:
    # Leaving the pool ends its process, also when the trial has run out of time.
    with multiprocessing.get_context("spawn").Pool(1, initializer=_silence) as pool:
        outcome = pool.apply_async(_run, (run, trial))
        while not outcome.ready():
            await asyncio.sleep(0.1)
        return outcome.get()


def _silence() -> None:
    discard_stdout().close()


def _run(run: Run, trial: Trial) -> list[Figure]:
    return uvloop.run(run(trial))
