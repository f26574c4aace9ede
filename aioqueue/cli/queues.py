"""The commands about queues: `status`, `pause` and `resume`."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from aioqueue._core import checks
from aioqueue._core.records import ProcessInfo, QueueStats
from aioqueue._core.settings import ROLES
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_admin, run_as_operator

if TYPE_CHECKING:
    from aioqueue._api.admin.admin import Admin

_queue_names = click.argument("queues", metavar="QUEUE...", nargs=-1, required=True)


@click.command()
@options.as_json
@options.database
def status(target: Target, as_json: bool) -> None:
    """Show the queues and the processes."""

    async def look(admin: Admin) -> tuple[list[QueueStats], list[ProcessInfo], datetime]:
        return await admin.stats(), await admin.processes(), await admin.survey.now()

    queues, processes, now = run_admin(target, look)
    if as_json:
        output.print_json({"queues": queues, "processes": processes})
    else:
        _print_queues(queues)
        click.echo()
        _print_processes(processes, now)
        if processes and not any("worker" in each.roles and not each.overdue for each in processes):
            output.say("\nNo worker is running, so no job will start.")


@click.command()
@_queue_names
@options.as_json
@options.database
def pause(target: Target, queues: tuple[str, ...], as_json: bool) -> None:
    """Stop workers from starting a queue's jobs."""
    _set_paused(target, queues, as_json, paused=True)


@click.command()
@_queue_names
@options.as_json
@options.database
def resume(target: Target, queues: tuple[str, ...], as_json: bool) -> None:
    """Let workers start a paused queue's jobs again."""
    _set_paused(target, queues, as_json, paused=False)


def _set_paused(target: Target, queues: tuple[str, ...], as_json: bool, *, paused: bool) -> None:
    names = [checks.queue_name(queue) for queue in queues]

    async def change(admin: Admin) -> None:
        for name in names:
            await (admin.pause if paused else admin.resume)(name)

    run_as_operator(target, change)
    if as_json:
        output.print_json({"queues": names, "paused": paused})
    else:
        output.say(f"{'Paused' if paused else 'Resumed'} {', '.join(names)}.")


def _print_queues(queues: list[QueueStats]) -> None:
    if not queues:
        output.say("No unfinished jobs.")
        return
    from aioqueue.cli import tables

    columns: dict[str, Sequence[object]] = {
        "Queue": [queue.name for queue in queues],
        "Ready": [queue.ready for queue in queues],
        "Oldest": [queue.oldest_ready_age for queue in queues],
        "Claimed": [queue.claimed for queue in queues],
        "Scheduled": [queue.scheduled for queue in queues],
        "Blocked": [queue.blocked for queue in queues],
        "Suspended": [queue.suspended for queue in queues],
        "Failed": [queue.failed for queue in queues],
        "Paused": ["paused" if queue.paused else None for queue in queues],
    }
    for heading in ("Suspended", "Paused"):  # with both, 80 columns leave little for the name
        if not any(columns[heading]):
            del columns[heading]
    tables.print_table(list(columns), zip(*columns.values(), strict=True), may_cut=["Queue"])


def _print_processes(processes: list[ProcessInfo], now: datetime) -> None:
    if not processes:
        output.say("No processes are running.")
        return
    from aioqueue.cli import tables

    tables.print_table(
        ["Process", "Host", "Pid", "Roles", "Queues", "Busy", "Up", "Heartbeat", ""],
        (
            [
                str(process.id),
                process.hostname,
                str(process.pid),
                "all" if len(process.roles) == len(ROLES) else ", ".join(process.roles),
                ", ".join(process.queues),
                f"{process.running}/{process.concurrency}" if process.concurrency else None,
                now - process.started_at,
                now - process.last_heartbeat_at,
                "overdue" if process.overdue else None,
            ]
            for process in processes
        ),
        may_cut=["Host", "Roles", "Queues"],
    )
