"""Starts an actor's process and sends it commands."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from benchmarks.scenario import CheckFailed
from benchmarks.systems import sources
from benchmarks.systems.adapter import Setup
from benchmarks.systems.roster import GRAPHILE, System

GRAPHILE_FOLDER = Path(__file__).with_name("graphile")
LONGEST_ANSWER = 2**26


class Remote:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    async def ask(self, command: str, *arguments: object) -> Any:
        """Calls the actor's method of that name."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps([command, *arguments]).encode() + b"\n")
        answer = await self._process.stdout.readline()
        if not answer:
            raise CheckFailed(f"the process ended during {command}")
        return json.loads(answer)

    def resident_megabytes(self) -> float:
        return psutil.Process(self._process.pid).memory_info().rss / 1e6


@asynccontextmanager
async def actor(system: System, setup: Setup, install: bool = False) -> AsyncIterator[Remote]:
    """A fresh process, connected to the database."""
    if system == GRAPHILE:
        program = ["node", str(GRAPHILE_FOLDER / "actor.js")]
    else:
        program = [sys.executable, "-m", "benchmarks.systems.actor", system.name]
    process = await asyncio.create_subprocess_exec(
        *program,
        json.dumps(asdict(setup)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=LONGEST_ANSWER,
        env=sources.environment(system),
    )
    try:
        remote = Remote(process)
        await remote.ask("connect", install)
        yield remote
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
