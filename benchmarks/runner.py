"""Runs the trials, round by round, and collects their figures."""

import asyncio
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchmarks.scenario import Figure, Scenario, Trial
from benchmarks.server import create_database, fresh_database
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

    def trial(self, dsn: str) -> Trial:
        return Trial(SYSTEMS[self.system], dsn, dsn, self.size, self.scenario.patience)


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
    scenario, began = entry.scenario, time.monotonic()
    try:
        template = await _template(entry, port)
        async with fresh_database(port, template) as dsn, asyncio.timeout(scenario.time_limit):
            figures = await scenario.run(entry.trial(dsn))
    except Exception as error:  # one broken trial must not cost all the others
        outcome = entry.error = repr(error)
    else:
        entry.rounds.append(figures)
        outcome = "; ".join(scenario.describe(each) for each in figures if each.at is None)
    elapsed = time.monotonic() - began
    print(f"{elapsed:5.1f} s  {scenario.name}  {entry.system}: {outcome}", file=sys.stderr)


async def _template(entry: Entry, port: int) -> str:
    """The database that each of the entry's trials gets a copy of."""
    if not entry.scenario.seed:
        return "template1"
    name = f"{entry.scenario.name}-{entry.system}"
    if not entry.rounds:
        async with asyncio.timeout(entry.scenario.time_limit):
            await entry.scenario.seed(entry.trial(await create_database(port, name)))
    return name
