"""Puts the commands together."""

import click

from aioqueue.cli import (
    actions,
    check,
    dashboard,
    enqueue,
    jobs,
    migrate,
    queues,
    run,
    schedules,
    signal,
)

commands = click.Group(
    help="An asyncio-native job queue on PostgreSQL.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        run.run,
        migrate.migrate,
        check.check,
        queues.status,
        queues.pause,
        queues.resume,
        jobs.list_jobs,
        jobs.show,
        enqueue.enqueue,
        actions.retry,
        actions.discard,
        actions.cancel,
        signal.signal,
        schedules.schedules,
        dashboard.dashboard,
    ],
)
click.version_option(package_name="aioqueue-pg", message="aioqueue %(version)s")(commands)
