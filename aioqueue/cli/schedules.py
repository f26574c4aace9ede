"""The commands about recurring tasks: `schedules list`, `run` and `remove`."""

import shlex
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from aioqueue._core.errors import ConfigError, JobNotFoundError
from aioqueue._core.records import ScheduleInfo
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_admin, run_as_operator

if TYPE_CHECKING:
    from aioqueue._api.admin.admin import Admin


@click.group()
def schedules() -> None:
    """List, run and remove recurring tasks."""


@schedules.command("list")
@click.option("--prefix", metavar="TEXT", help="Whose key starts with this.")
@click.option("--task", metavar="NAME", help="Of this task.")
@click.option("--limit", default=50, show_default=True, metavar="N", help="At most this many.")
@click.option("--after", metavar="KEY", help="Only later keys: the next page.")
@options.as_json
@options.database
def list_schedules(
    target: Target,
    prefix: str | None,
    task: str | None,
    limit: int,
    after: str | None,
    as_json: bool,
) -> None:
    """List schedules, in the order of their keys."""
    found = run_admin(
        target,
        lambda admin: admin.schedules(prefix=prefix, task=task, limit=limit, after=after),
    )
    if as_json:
        output.print_json(found)
    elif not found:
        output.say("No schedules match." if prefix or task or after else "No schedules.")
    else:
        from aioqueue.cli import tables

        tables.print_table(
            ["Key", "Schedule", "Task", "From", "Last run", "Next run"],
            (
                [
                    each.key,
                    _timing(each),
                    each.task,
                    "code" if each.static else "admin",
                    each.last_run_at or "never",
                    each.next_run_at,
                ]
                for each in found
            ),
            may_cut=["Key", "Schedule", "Task"],
        )
        if len(found) == limit:
            output.say(f"For more, add --after {shlex.quote(found[-1].key)}", err=True)


@schedules.command()
@click.argument("key")
@options.as_json
@options.database
def run(target: Target, key: str, as_json: bool) -> None:
    """Enqueue a schedule's job now, besides its ticks."""
    job = run_as_operator(target, lambda admin: admin.run_schedule(key))
    if as_json:
        output.print_json({"id": job.id, "duplicate": job.duplicate})
    elif job.duplicate:
        output.say(f"Nothing was enqueued: the task is unique, and job {job.id} has its key.")
    else:
        output.say(f"Enqueued job {job.id}.")


@schedules.command()
@click.argument("key")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.as_json
@options.database
def remove(target: Target, key: str, yes: bool, as_json: bool) -> None:
    """Remove a schedule that is not declared in code. Its enqueued jobs stay."""
    key = key.strip()
    if not yes:
        output.require_terminal("remove it")

    async def unschedule(admin: Admin) -> None:
        found = [each for each in await admin.schedules(prefix=key, limit=1) if each.key == key]
        if not found:
            raise JobNotFoundError(f"There is no schedule {key!r}")
        if not yes:
            output.confirm(f"Remove the schedule {key!r} ({found[0].task}, {_timing(found[0])})?")
        if not await admin.unschedule(key) and found[0].static:
            raise ConfigError(f"The schedule {key!r} is declared in code; remove it there")

    run_as_operator(target, unschedule)
    if as_json:
        output.print_json({"removed": key})
    else:
        output.say(f"Removed the schedule {key!r}.")


def _timing(info: ScheduleInfo) -> str:
    if isinstance(info.schedule, timedelta):
        return f"every {str(info.schedule).removesuffix(', 0:00:00')}"
    return f"{info.schedule} {info.timezone}"
