"""The command `check`."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from aioqueue._core.errors import AioQueueError, ConfigError
from aioqueue._core.formats import counted
from aioqueue._core.problems import collecting
from aioqueue._processes.target import Target
from aioqueue.cli import failures, options, output
from aioqueue.cli.connecting import load_quietly

if TYPE_CHECKING:
    from aioqueue._api.app import AioQueue


@click.command()
@options.as_json
@options.app_argument
def check(target: Target, as_json: bool) -> int:
    """List every problem in an app, without a database."""
    problems: list[str] = []
    jobs = _load(target, problems)
    if jobs:
        problems += [*jobs.backend.declarations.problems(), *_unserved(jobs), *_bad_dsns(jobs)]
    problems = list(dict.fromkeys(problems))
    tasks = sorted(jobs.tasks) if jobs else []
    schedules = sorted(jobs.backend.declarations.schedules) if jobs else []

    if as_json:
        output.print_json({"problems": problems, "tasks": tasks, "schedules": schedules})
    elif problems:
        for problem in problems:
            output.say(f"- {problem}")
        output.say(f"Found {counted(len(problems), 'problem')}.")
    else:
        found = counted(len(tasks), "task"), counted(len(schedules), "schedule")
        output.say(f"No problems in {' and '.join(found)}.")
    return 1 if problems else 0


def _load(target: Target, problems: list[str]) -> AioQueue | None:
    try:
        with collecting(problems):
            return load_quietly(target)
    except Exception as error:
        if isinstance(error, AioQueueError):
            problems.append(str(failures.message_for(error)))
        elif problems:  # most likely it tripped over something that was refused
            problems.append(f"The import stopped early: {type(error).__name__}: {error}")
        else:
            raise
        return None


def _unserved(jobs: AioQueue) -> Iterator[str]:
    queues = {f"Task {name}": task.queue for name, task in jobs.tasks.items()}
    for name in jobs.tasks:
        for rule in jobs.backend.declarations.tasks[name].retry:
            if rule.queue:
                queues[f"Task {name}, for its retry on {rule.name},"] = rule.queue
    for key, schedule in jobs.backend.declarations.schedules.items():
        task, queue, *_ = schedule.job
        if task in jobs.tasks:  # a remote task's workers are elsewhere too
            queues[f"Schedule {key!r}"] = queue
    for user, queue in queues.items():
        if not any(worker.serves(queue) for worker in jobs.settings.workers):
            yield f"{user} uses the queue {queue!r}, which no configured worker serves"


def _bad_dsns(jobs: AioQueue) -> Iterator[str]:
    """Having none is fine: this often runs where the database is not even known."""
    from aioqueue._store.connection.connector import Connector

    settings = jobs.settings
    for dsn in filter(None, [settings.dsn or os.environ.get("AIOQUEUE_DSN"), settings.listen_dsn]):
        try:
            Connector(dsn, settings.schema, settings.database_timeout)
        except ConfigError as error:
            yield str(error)
