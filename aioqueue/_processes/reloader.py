"""Runs a plan in a child, and starts it afresh whenever the code changes."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

import click
import watchfiles

from aioqueue._core.logs import log
from aioqueue._core.text import printable
from aioqueue._processes.child import Child
from aioqueue._processes.plan import Plan
from aioqueue._processes.shutdown import Shutdown


class Reloader:
    """Never imports the app, so no mistake in it can end this process."""

    def __init__(self, plan: Plan, shutdown: Shutdown) -> None:
        self._plan = replace(plan, reload=False)
        self._shutdown = shutdown
        self._changed = asyncio.Event()

    async def run(self) -> None:
        log.info("watching for changes", directory=str(self._plan.directory))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch())
            while not self._shutdown.is_requested:
                self._changed.clear()
                await self._run_until_changed()

    async def _run_until_changed(self) -> None:
        child = await Child.start(self._plan)
        life = asyncio.create_task(self._see_out(child))
        hurrier = asyncio.create_task(self._hurry_when_told(child))
        async with self._shutdown.interrupts():
            await self._changed.wait()
        child.order("stop")
        await life
        hurrier.cancel()

    async def _see_out(self, child: Child) -> None:
        await child.wait()
        if child.farewell and child.farewell.error:
            click.echo(printable(f"Error: {child.farewell.error}"), err=True)
        if not (self._changed.is_set() or self._shutdown.is_requested):
            log.warning("the app is not running; waiting for a change", fate=child.fate)

    async def _hurry_when_told(self, child: Child) -> None:
        await self._shutdown.hurried.wait()
        child.order("hurry")

    async def _watch(self) -> None:
        directory, is_code = self._plan.directory, watchfiles.PythonFilter()
        async for changes in watchfiles.awatch(
            directory,
            # Relative, or a project under a directory such as .venv would be ignored whole.
            watch_filter=lambda change, path: is_code(change, os.path.relpath(path, directory)),
            stop_event=self._shutdown.requested,
            debounce=400,  # an embedded database in this directory never falls quiet
            ignore_permission_denied=True,
        ):
            names = sorted({Path(path).name for _, path in changes})
            log.info("reloading", changed=names)
            self._changed.set()
