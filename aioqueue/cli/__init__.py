"""The command line: `python -m aioqueue`."""

import asyncio
import importlib
import logging
import math
import os
import signal
import sys

import click
import structlog
import uvloop

from aioqueue import AioQueue, AioQueueError, Worker


@click.group()
def main() -> None:
    """An asyncio-native job queue on PostgreSQL."""


@main.command()
@click.option("--dsn")
@click.option("--schema", default="aioqueue")
def migrate(dsn: str | None, schema: str) -> None:
    """Install or upgrade the schema."""
    try:
        asyncio.run(AioQueue(dsn, schema=schema).migrate())
    except AioQueueError as error:
        raise click.ClickException(str(error)) from None


@main.command()
@click.argument("target")
@click.option("--dsn")
@click.option("--queues")
@click.option("--concurrency", type=int)
@click.option("--roles", default="worker,dispatcher,scheduler")
@click.option("--drain", is_flag=True)
def run(
    target: str,
    dsn: str | None,
    queues: str | None,
    concurrency: int | None,
    roles: str,
    drain: bool,
) -> None:
    """Run an app's jobs."""
    structlog.configure(
        [
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    sys.path.insert(0, "")
    module, _, attribute = target.partition(":")
    jobs = getattr(importlib.import_module(module), attribute)
    if dsn:
        jobs._configure(dsn=dsn)
    if queues or concurrency:
        first = jobs.settings.workers[0]
        jobs._configure(workers=(Worker(queues or first.queues, concurrency or first.concurrency),))
    try:
        uvloop.new_event_loop().run_until_complete(_serve(jobs, roles, drain))
    except AioQueueError as error:
        raise click.ClickException(str(error)) from None
    sys.stdout.flush()
    os._exit(0)


async def _serve(jobs: AioQueue, roles: str, drain: bool) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    supervisors = []

    def on_signal(number: int) -> None:
        if number == signal.SIGQUIT or (number == signal.SIGINT and stop.is_set()):
            for each in supervisors:
                each.hurry()
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        loop.add_signal_handler(number, on_signal, number)
    stopped = asyncio.create_task(stop.wait())
    async with jobs._connections.held() as client:
        check = asyncio.create_task(client.check(patience=math.inf))
        await asyncio.wait([stopped, check], return_when=asyncio.FIRST_COMPLETED)
        if stop.is_set():
            check.cancel()
            return
        check.result()
        async with jobs._supervised(roles) as supervisor:
            supervisors.append(supervisor)
            ends = [stopped, *([asyncio.create_task(supervisor.drained())] if drain else [])]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
