"""The command `enqueue`."""

import json
import sys
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click
import orjson

from aioqueue._core import checks
from aioqueue._core.errors import EnqueueError
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_connected

if TYPE_CHECKING:
    from aioqueue._api.app import AioQueue
    from aioqueue._api.task import Task


@click.command()
@click.argument("name", metavar="TASK")
@click.argument("arguments", default="{}")
@click.option("--queue", metavar="NAME", help="Else the task's with --app, else default.")
@click.option("--priority", type=int, metavar="N", help="Lower numbers run first.")
@click.option("--delay", type=options.duration, metavar="DURATION", help="Run later, as in 15m.")
@click.option("--at", type=options.moment, metavar="TIME", help="Run at this time.")
@click.option("--unique", metavar="KEY", help="Unless a job with this key is waiting.")
@options.as_json
@options.database
def enqueue(
    target: Target,
    name: str,
    arguments: str,
    queue: str | None,
    priority: int | None,
    delay: timedelta | None,
    at: datetime | None,
    unique: str | None,
    as_json: bool,
) -> None:
    """Enqueue a job.

    ARGUMENTS is a JSON object, as in '{"order_id": 7}', or - to read one from stdin. With --app,
    the task's name and arguments are checked now. Without, a worker checks them.
    """
    from aioqueue._api import enqueuing
    from aioqueue._codec.signatures import encode_untyped

    text = sys.stdin.read() if arguments == "-" else arguments
    encode_untyped(name, _read_object(text))  # refuses what no task could take

    async def submit(jobs: AioQueue) -> dict[str, Any]:
        task = _declared(jobs, name) if target.app else jobs.remote(name)
        task = task.using(queue=queue, priority=priority, delay=delay, at=at, unique=unique)
        definition = task.template.definition
        values = definition.codec.decode(text) if definition else _as_written(text)
        job = await enqueuing.enqueue(task, **values)
        return {"id": job.id, "task": task.name, "queue": task.queue, "duplicate": job.duplicate}

    with redirect_stdout(sys.stderr):  # the app's listeners may print
        job = run_connected(target, submit)
    if as_json:
        output.print_json(job)
    elif job["duplicate"]:
        output.say(f"Job {job['id']} already has this unique key.")
    else:
        output.say(f"Enqueued job {job['id']} in the queue {job['queue']!r}.")


def _read_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        reason = f": {error}"
    else:
        if isinstance(value, dict):
            return value
        reason = ""
    raise EnqueueError(f"""The arguments must be a JSON object, as in '{{"id": 7}}'{reason}""")


def _as_written(text: str) -> dict[str, Any]:
    """Only the worker knows whether a fraction is a float or a Decimal."""
    from aioqueue._codec.decimals import dump_exactly, parse_exactly

    members = parse_exactly(text).items()
    return {name: orjson.Fragment(dump_exactly(value)) for name, value in members}


def _declared(jobs: AioQueue, name: str) -> Task[..., Any]:
    if name not in jobs.tasks:
        by_function = [full for full in jobs.tasks if full.endswith(f".{name}")]
        hint = checks.suggestion(by_function[0] if by_function else name, jobs.tasks)
        hint = hint or " For another program's task, leave out --app."
        raise EnqueueError(f"The app has no task {name!r}.{hint}")
    return jobs.tasks[name]
