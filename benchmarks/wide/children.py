"""Servers that a scenario runs beside PostgreSQL."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp

from benchmarks.database import HOST
from benchmarks.scenario import CheckFailed
from benchmarks.systems import sources
from benchmarks.systems.roster import System


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


@asynccontextmanager
async def serving(port: int, *command: str, **options: Any) -> AsyncIterator[None]:
    """Starts a program, waits until it listens, and kills it afterwards."""
    process = await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.DEVNULL, **options
    )
    try:
        while not await _listens(port):
            if process.returncode is not None:
                raise CheckFailed(f"{command[0]} exited with {process.returncode}")
            await asyncio.sleep(0.05)
        yield
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


@asynccontextmanager
async def web_app(
    system: System, factory: str, **variables: str
) -> AsyncIterator[aiohttp.ClientSession]:
    """Runs an application under uvicorn, and gives a client of it."""
    port = free_port()
    uvicorn = [sys.executable, "-m", "uvicorn", "--factory", factory]
    options = [f"--host={HOST}", f"--port={port}", "--log-level=warning", "--loop=uvloop"]
    # uvicorn puts this first on the path, and by default it is the working directory.
    options.append(f"--app-dir={sources.folder(system)}")
    async with (
        serving(port, *uvicorn, *options, env=sources.environment(system) | variables),
        aiohttp.ClientSession(f"http://{HOST}:{port}") as client,
    ):
        yield client


async def _listens(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(HOST, port)
    except ConnectionRefusedError:
        return False
    writer.close()
    return True
