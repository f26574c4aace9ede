"""The command `run`. The package `_processes` does the work."""

import os
import re
from typing import Any

import click

from aioqueue._core.settings import ROLES, Worker, parse_roles
from aioqueue._processes.plan import Plan
from aioqueue._processes.target import Target
from aioqueue.cli import failures, options

_COUNT = click.IntRange(1)
_LOG_LEVELS = ("debug", "info", "warning", "error")
_LOG_FORMATS = ("text", "json")


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[(.+)\]:|([\w.-]*):)?(\d{1,5})", text.strip())
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, as in 0.0.0.0:9090")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([mg])i?b?", text.strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a size such as 512M or 2G")
    return int(float(match[1]) * (2**20 if match[2] == "m" else 2**30))


@click.command()
@click.option("--queues", metavar="A,B*", help="Serve these, the earlier ones first.")
@click.option("--concurrency", type=int, metavar="N", help="Jobs at once, in each process.")
@click.option("--roles", default=",".join(ROLES), metavar="A,B", show_default=True)
@click.option("--drain", is_flag=True, help="Exit once no job is left that could run now.")
@click.option("--processes", type=_COUNT, metavar="N", help="Supervise this many children.")
@click.option("--max-jobs", type=_COUNT, metavar="N", help="Replace a child after N jobs.")
@click.option("--max-memory", type=_size, metavar="SIZE", help="Replace a child above, say, 1G.")
@click.option("--reload", is_flag=True, help="Restart when a Python file here changes.")
@click.option("--http", type=_address, metavar="HOST:PORT", help="Serve /live, /ready, /metrics.")
@click.option("--log-level", type=click.Choice(_LOG_LEVELS, case_sensitive=False))
@click.option(
    "--log-format",
    type=click.Choice(_LOG_FORMATS, case_sensitive=False),
    help="Else text on a terminal, and JSON elsewhere.",
)
@options.app_argument
def run(target: Target, roles: str, processes: int | None, **given: Any) -> None:
    """Run an app's jobs.

    TERM or INT stops gracefully. QUIT or a second INT puts running jobs back at once.
    """
    is_recycled = given["max_jobs"] or given["max_memory"]
    plan = Plan(
        target=target,
        child_module="aioqueue.cli.child",
        roles=parse_roles(roles),
        processes=processes or (1 if is_recycled else None),
        **given,
    )
    plan.workers([Worker()])  # refuses bad values before a reloader starts waiting for a fix
    if plan.reload and plan.drain:
        raise click.UsageError("--reload never ends, so it cannot be combined with --drain.")
    if (plan.reload or plan.processes) and os.name != "posix":
        raise click.UsageError("Child processes need Linux, macOS or another Unix.")
    if plan.reload:
        failures.require_extra("reload", "--reload", "watchfiles")
    if plan.http:
        failures.require_extra("http", "--http", "starlette", "uvicorn", "prometheus_client")

    from aioqueue.cli.program import execute

    execute(plan)
