"""The life of a process that `run` starts, from its event loop to its exit."""

import asyncio
import atexit
import logging
import math
import os
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from aioqueue._core.errors import ConfigError, SchemaError
from aioqueue._processes import metrics
from aioqueue._processes.parent import Parent
from aioqueue._processes.plan import Plan
from aioqueue._processes.pool import Pool
from aioqueue._processes.runner import Runner
from aioqueue._processes.shutdown import Shutdown
from aioqueue._processes.subprocesses import Subprocesses
from aioqueue.cli import failures, logs

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop


def execute(plan: Plan, parent: Parent | None = None) -> NoReturn:
    loop = new_event_loop()
    asyncio.set_event_loop(loop)
    shutdown = Shutdown(loop)
    subprocesses = Subprocesses()
    if parent:
        parent.obey(shutdown, loop)
    status = 0
    try:
        work = _reloading(plan, shutdown) if plan.reload else _working(plan, shutdown, parent)
        shutdown.obey_signals()
        _run(loop, work)
        if parent:
            parent.take_leave()
    except BaseException as error:
        status = 1
        # Any other error may pass, so it counts as a crash, after which the parent tries again.
        if parent and isinstance(error, ConfigError | SchemaError):
            parent.take_leave(failures.message_for(error))
        else:
            failures.report(error)
    finally:
        shutdown.request(hurry=True)  # bounds the exit handlers
        subprocesses.end_at_exit(programs_too=shutdown.has_interrupted_jobs)
        _exit(status)


def _working(plan: Plan, shutdown: Shutdown, parent: Parent | None) -> Coroutine[Any, Any, None]:
    if plan.processes and plan.http:
        metrics.share_with_children()
    elif plan.metrics_name:
        metrics.write_as(plan.metrics_name)
    jobs = plan.load()
    logs.configure(plan.log_level, plan.log_format, with_pid=plan.instance is not None)
    shutdown.allow_for(jobs.settings)

    service = Pool(jobs, plan, shutdown) if plan.processes else Runner(jobs, plan, shutdown, parent)
    if plan.http or plan.metrics_name:
        from aioqueue.integrations import prometheus

        measured = prometheus.instrument(jobs)
        if plan.http:
            from aioqueue.cli import http

            http.serve(plan.http, service.health, measured)
    return service.run()


def _reloading(plan: Plan, shutdown: Shutdown) -> Coroutine[Any, Any, None]:
    from aioqueue._processes.reloader import Reloader

    logs.configure(plan.log_level, plan.log_format)
    logging.getLogger("watchfiles").setLevel(logging.WARNING)
    shutdown.overtime = math.inf  # only the child knows the app's timeouts, and it keeps them
    return Reloader(plan, shutdown).run()


def _run(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, None]) -> None:
    """Not asyncio.run, which ends by waiting for every task and thread that jobs left behind."""
    task = loop.create_task(work)
    task.add_done_callback(lambda _: loop.stop())
    while not task.done():
        # In a task that a job has started, these two break out of the loop. The job gets them too.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
    task.result()


def _exit(status: int) -> NoReturn:
    """Like a normal exit, which flushes logs and traces, but without joining threads."""
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)
