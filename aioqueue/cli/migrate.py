"""The command `migrate`."""

import asyncio

import click

from aioqueue._processes.target import Target
from aioqueue._store import migration_script
from aioqueue.cli import options, output
from aioqueue.cli.connecting import load_quietly


@click.command()
@click.option("--sql", is_flag=True, help="Print the SQL instead, for psql or Alembic.")
@options.as_json
@options.database
def migrate(target: Target, sql: bool, as_json: bool) -> None:
    """Install or upgrade the schema."""
    jobs = load_quietly(target)
    schema = jobs.settings.schema
    if sql:
        answer = {"schema": schema, "sql": migration_script.script(schema)}
    else:
        asyncio.run(jobs.migrate())
        answer = {"schema": schema}
    if as_json:
        output.print_json(answer)
    else:
        click.echo(answer.get("sql", f"The schema {schema!r} is up to date."))
