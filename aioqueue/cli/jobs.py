"""The commands that look at jobs: `jobs` and `show`."""

from typing import TYPE_CHECKING

import click

from aioqueue._api.filters import Filter, terms_of
from aioqueue._core import formats
from aioqueue._core.masking.jobs import mask_of, masked_job
from aioqueue._core.records import JobInfo, JobState
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_admin

if TYPE_CHECKING:
    from aioqueue._api.admin.admin import Admin

_reveal = click.option("--reveal", is_flag=True, help="Do not mask secrets.")


@click.command("jobs")
@options.filters(exact=False)
@click.option("--limit", default=50, show_default=True, metavar="N", help="At most this many.")
@click.option("--before", type=options.ID, metavar="ID", help="Only lower ids: the next page.")
@_reveal
@options.as_json
@options.database
def list_jobs(
    target: Target, filter: Filter, limit: int, before: int | None, reveal: bool, as_json: bool
) -> None:
    """List jobs, newest first."""

    async def look(admin: Admin) -> list[JobInfo]:
        jobs = await admin.list(limit=limit, before=before, **filter)
        if reveal:
            return jobs
        summaries = await admin.survey.jobs([job.id for job in jobs if job.errors])
        others = {each.id: each.other_values for each in summaries}
        return [masked_job(job, mask_of(job, *others.get(job.id, ()))) for job in jobs]

    found = run_admin(target, look)
    if as_json:
        output.print_json(found)
    elif not found:
        output.say("No jobs match." if terms_of(filter) or before else "No jobs.")
    else:
        from aioqueue.cli import tables

        tables.print_table(
            ["Id", "State", "Queue", "Task", "Enqueued", "Error or arguments"],
            (
                [str(job.id), job.state, job.queue, job.task, job.enqueued_at, _gist(job)]
                for job in found
            ),
            may_cut=["Queue", "Task", "Error or arguments"],
        )
        if len(found) == limit:
            output.say(f"For older jobs, add --before {found[-1].id}", err=True)


@click.command()
@click.argument("job_id", metavar="ID", type=options.ID)
@_reveal
@options.as_json
@options.database
def show(target: Target, job_id: int, reveal: bool, as_json: bool) -> None:
    """Show a job: why it waits, its steps, its related jobs and its errors."""
    from aioqueue._api.admin.report import masked, report_on
    from aioqueue.cli import reports

    report = run_admin(target, lambda admin: report_on(admin, job_id))
    report = report if reveal else masked(report)
    if as_json:
        output.print_json(reports.as_fields(report))
    else:
        reports.print_report(report)


def _gist(job: JobInfo) -> str:
    if job.errors and job.state is not JobState.FINISHED:
        text = f"{job.errors[-1].type}: {job.errors[-1].message}"
    else:
        text = formats.as_json(job.arguments, indent=None) if job.arguments else ""
    return text if len(text) <= 80 else f"{text[:79]}…"
