"""The commands that look at jobs: `jobs` and `show`."""

import dataclasses
import json
import textwrap

import click

from aioqueue._api.admin.admin import Admin
from aioqueue._api.filters import Filter, terms_of
from aioqueue._core.masking.jobs import masked_job
from aioqueue._core.records import JobInfo, JobState, Progress
from aioqueue._core.survey_records import ActionInfo
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_admin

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
    found = run_admin(target, lambda admin: admin.list(limit=limit, before=before, **filter))
    found = found if reveal else [masked_job(job) for job in found]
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
    """Show a job, with its arguments, result and errors."""

    async def look(admin: Admin) -> tuple[JobInfo, list[ActionInfo], int]:
        job, survey = await admin.job(job_id).info(), admin.survey
        earlier_attempts = sum(each.earlier_attempts for each in await survey.jobs([job_id]))
        return job, await survey.actions(job_id), earlier_attempts

    job, actions, earlier_attempts = run_admin(target, look)
    job = job if reveal else masked_job(job)
    if as_json:
        fields = {field.name: getattr(job, field.name) for field in dataclasses.fields(job)}
        output.print_json({**fields, "earlier_attempts": earlier_attempts, "actions": actions})
        return
    from aioqueue.cli import tables

    tables.print_fields(
        {
            "Job": str(job.id),
            "State": job.state,
            "Task": job.task,
            "Queue": job.queue,
            "Priority": str(job.priority),
            "Arguments": _as_json(job.arguments),
            "Attempts": f"{job.attempts + earlier_attempts:,}"
            + (f", {job.attempts:,} since it was retried by hand" if earlier_attempts else ""),
            "Progress": job.progress and _progress(job.progress),
            "Result": None if job.result is None else _as_json(job.result),
            "Enqueued": job.enqueued_at,
            "Scheduled": job.scheduled_at,
            "Started": job.started_at,
            "Ended": job.finished_at,
            "Process": job.process_id and str(job.process_id),
            "Batch": job.batch_id and str(job.batch_id),
        }
    )
    if actions:
        output.say("")
    for action in reversed(actions):
        output.say(f"{action.at.astimezone():%Y-%m-%d %H:%M:%S}  {action}")
    for error in job.errors:
        output.say(f"\nAttempt {error.attempt}, at {error.at.astimezone():%Y-%m-%d %H:%M:%S}:")
        text = error.traceback.rstrip() or f"{error.type}: {error.message}"
        output.say(textwrap.indent(text, "  "))


def _gist(job: JobInfo) -> str:
    if job.errors and job.state is not JobState.FINISHED:
        text = f"{job.errors[-1].type}: {job.errors[-1].message}"
    else:
        text = _as_json(job.arguments) if job.arguments else ""
    return text if len(text) <= 80 else f"{text[:79]}…"


def _progress(progress: Progress) -> str:
    total = "" if progress.total is None else f" of {progress.total:,}"
    return f"{progress.done:,}{total}" + (f": {progress.note}" if progress.note else "")


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
