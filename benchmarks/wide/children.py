"""Servers that a scenario runs beside PostgreSQL."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from benchmarks.database import HOST
from benchmarks.scenario import CheckFailed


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


async def _listens(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection(HOST, port)
    except ConnectionRefusedError:
        return False
    writer.close()
    return True
