"""Loads a command's app, and connects it."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from typing import TypeVar

from aioqueue._api.app import AioQueue
from aioqueue._processes.target import Target
from aioqueue.cli import logs

R = TypeVar("R")


def load_quietly(target: Target) -> AioQueue:
    """Keeps stdout for the command's own answer, whatever the app prints or logs."""
    with redirect_stdout(sys.stderr):
        jobs = target.load()
    logs.configure("warning")
    return jobs


def run_connected(target: Target, work: Callable[[AioQueue], Awaitable[R]]) -> R:
    """Unlike `async with jobs:`, this does not wait for a database that is away."""
    jobs = load_quietly(target)

    async def connected() -> R:
        async with jobs.backend.held() as client:
            await client.check()
            return await work(jobs)

    return asyncio.run(connected())
