"""Prints what `show` has found."""

import textwrap
from collections.abc import Iterator
from datetime import datetime
from string.templatelib import Template

from aioqueue._api.admin import reasons
from aioqueue._api.admin.report import Report
from aioqueue._core import formats
from aioqueue._core.family import Relative, Relatives
from aioqueue._core.records import WAITING_STATES, JobState, Progress
from aioqueue.cli import output


def as_fields(report: Report) -> dict[str, object]:
    return {
        **output.fields_of(report.job),
        "steps": [{**output.fields_of(step.info), "value": step.value} for step in report.steps],
        "earlier_attempts": report.earlier_attempts,
        "actions": report.actions,
        **output.fields_of(report.terms),
        "expired": report.has_expired,
        "waits_for": [_sentence(reason.text) for reason in reasons.why_it_waits(report)],
        "family": report.family,
    }


def print_report(report: Report) -> None:
    from aioqueue.cli import tables

    job = report.job
    tables.print_fields(_facts(report))
    if epitaph := reasons.why_it_never_ran(report):
        output.say(f"\n{_sentence(epitaph)}")
    _print_section("Why it waits", list(_reasons(report)))
    for label, relatives in (report.family.earlier | report.family.later).items():
        _print_section(label, list(_relatives(relatives)))
    if report.steps:
        output.say("")
        tables.print_table(
            ["Step", "Status", "Began", "Took", "Value"], _steps(report), may_cut=["Step", "Value"]
        )
    _print_section(
        "Done by hand", [f"{output.local_time(each.at)}  {each}" for each in report.actions[::-1]]
    )
    for error in job.errors:
        output.say(f"\nAttempt {error.attempt}, at {output.local_time(error.at)}:")
        text = error.traceback.rstrip() or f"{error.type}: {error.message}"
        output.say(textwrap.indent(text, "  "))


def _facts(report: Report) -> dict[str, object]:
    job, earlier = report.job, report.earlier_attempts
    return {
        "Job": str(job.id),
        "State": job.state,
        "Task": job.task,
        "Queue": job.queue,
        "Priority": str(job.priority),
        "Arguments": _as_json(job.arguments),
        "Context": _as_json(job.context or None),
        "Attempts": f"{job.attempts + earlier:,}"
        + (f", {job.attempts:,} since it was retried by hand" if earlier else ""),
        "Progress": job.progress and _progress(job.progress),
        "Result": _as_json(job.result),
        "On failure": report.terms.on_failure,
        "Enqueued": job.enqueued_at,
        "Scheduled": job.scheduled_at,
        "Expires": _expiry(report),
        "Started": job.started_at,
        "Ended": job.finished_at,
        "Process": job.process_id and str(job.process_id),
        "Batch": job.batch_id and str(job.batch_id),
    }


def _expiry(report: Report) -> object:
    if report.terms.expires_after is not None and report.job.state is JobState.SUSPENDED:
        return f"{formats.duration(report.terms.expires_after)} after it is due"
    return report.terms.expires_at if report.job.state in WAITING_STATES else None


def _reasons(report: Report) -> Iterator[str]:
    for reason in reasons.why_it_waits(report):
        yield _sentence(reason.text)
        for job in reason.jobs:
            yield "  " + f"{reason.jobs_label} {_relative(job)}".lstrip()


def _relatives(relatives: Relatives) -> Iterator[str]:
    yield from map(_relative, relatives.named)
    if relatives.unnamed.value:
        endings = [f"{formats.amount(jobs)} {ending}" for ending, jobs in relatives.endings.items()]
        tally = f". In all: {', '.join(endings)}" if endings else ""
        yield f"and {formats.amount(relatives.unnamed)} more{tally}"


def _relative(job: Relative) -> str:
    return f"{job.task} #{job.id}, {job.state}" if job.state else f"#{job.id}, cleared"


def _steps(report: Report) -> Iterator[list[object]]:
    for step in report.steps:
        info = step.info
        took = info.saved_at and formats.duration(info.saved_at - info.started_at)
        status = reasons.step_status(step, report.job)
        yield [info.name, status, info.started_at, took, _as_json(step.value)]


def _print_section(heading: str, lines: list[str]) -> None:
    if lines:
        output.say("\n  ".join([f"\n{heading}:", *map(output.one_line, lines)]))


def _sentence(text: Template) -> str:
    words = []
    for part in text:
        if isinstance(part, str):
            words.append(part)
        elif isinstance(part.value, datetime):
            words.append(f"at {output.local_time(part.value)}")
        else:
            words.append(f"'{part.value}'" if part.format_spec == "code" else str(part.value))
    return "".join(words)


def _progress(progress: Progress) -> str:
    total = "" if progress.total is None else f" of {progress.total:,}"
    return f"{progress.done:,}{total}" + (f": {progress.note}" if progress.note else "")


def _as_json(value: object) -> str | None:
    return None if value is None else formats.as_json(value, indent=None)
