"""The command `signal`."""

import sys
from datetime import timedelta

import click

from aioqueue._core.errors import JobStateError
from aioqueue._core.formats import duration
from aioqueue._core.manual import Recipient
from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import run_as_operator


@click.command()
@click.argument("name", metavar="SIGNAL")
@click.argument("value", default="null")
@click.option("--job", "job_id", type=options.ID, metavar="ID", help="To this job's wait.")
@click.option("--key", metavar="KEY", help="To the oldest wait on this key.")
@click.option(
    "--keep",
    type=options.duration,
    metavar="DURATION",
    help="If no job waits on the key yet, keep it this long, as in 7d.",
)
@options.as_json
@options.database
def signal(
    target: Target,
    name: str,
    value: str,
    job_id: int | None,
    key: str | None,
    keep: timedelta | None,
    as_json: bool,
) -> None:
    """Send a signal to a job that waits for it.

    VALUE is JSON, as in '{"ok": true}', or - to read it from stdin. With --app, it is checked now
    and its secrets are encrypted. Without, the job checks it.
    """
    if job_id is None and key is None:
        raise click.UsageError("Say who gets it, with --job or --key.")
    if keep is not None and job_id is not None:
        raise click.UsageError("A kept signal goes to any job, so --keep does not go with --job.")
    if key is not None:
        from aioqueue._api.steps.signals import key_text  # loads pydantic

        key = key_text(key)
    text, to = sys.stdin.read() if value == "-" else value, Recipient(key, job_id)
    receiver = run_as_operator(target, lambda admin: admin.signal(name, text, to, keep=keep))
    if receiver is None and keep is None:
        raise JobStateError(
            f"Job {job_id} is not suspended for {name!r}, so nothing was sent. "
            f"See `aioqueue show {job_id}`."
            if job_id
            else f"No job is suspended for {name!r} on that key, so nothing was sent. "
            "To leave it for the next wait, add --keep."
        )
    if as_json:
        output.print_json({"signal": name, "job_id": receiver})
    elif keep is None or receiver:
        output.say(f"Sent {name!r} to job {receiver}.")
    else:
        output.say(f"No job waits for it yet. It is kept for {duration(keep)}.")
