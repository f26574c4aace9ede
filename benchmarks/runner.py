"""Runs the trials, round by round, and collects their figures."""

import asyncio
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchmarks.scenario import Figure, Scenario, Trial
from benchmarks.server import fresh_database
from benchmarks.systems.roster import SYSTEMS


@dataclass
class Entry:
    """One system in one scenario."""

    scenario: Scenario
    system: str
    size: int
    skipped: str | None = None
    error: str | None = None
    rounds: list[list[Figure]] = field(default_factory=list)


async def run_all(entries: Sequence[Entry], port: int) -> None:
    for entry in _interleaved(entries):
        if not entry.skipped and not entry.error:
            await _run(entry, port)


def _interleaved(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Every other round goes backwards, so that drift in the machine's speed favours no system."""
    for turn in range(max(entry.scenario.rounds for entry in entries)):
        for entry in reversed(entries) if turn % 2 else entries:
            if turn < entry.scenario.rounds:
                yield entry


async def _run(entry: Entry, port: int) -> None:
    began = time.monotonic()
    try:
        async with fresh_database(port) as dsn, asyncio.timeout(entry.scenario.time_limit):
            trial = Trial(SYSTEMS[entry.system], dsn, direct_dsn=dsn, size=entry.size)
            figures = await entry.scenario.run(trial)
    except Exception as error:  # one broken trial must not cost all the others
        outcome = entry.error = repr(error)
    else:
        entry.rounds.append(figures)
        outcome = "; ".join(map(str, figures))
    elapsed = time.monotonic() - began
    print(f"{elapsed:5.1f} s  {entry.scenario.name}  {entry.system}: {outcome}", file=sys.stderr)
