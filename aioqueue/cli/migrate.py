"""The command `migrate`."""

import click

from aioqueue._processes.target import Target
from aioqueue.cli import options, output
from aioqueue.cli.connecting import load_backend


@click.command()
@click.option("--sql", is_flag=True, help="Print the SQL instead, for psql or Alembic.")
@options.as_json
@options.database
def migrate(target: Target, sql: bool, as_json: bool) -> None:
    """Install or upgrade the schema."""
    import asyncio

    from aioqueue._store import migration_script, migrations

    backend = load_backend(target)
    schema = backend.settings.schema

    async def install() -> None:
        async with backend.held() as client:
            await migrations.migrate(client.database)

    if sql:
        answer = {"schema": schema, "sql": migration_script.script(schema)}
    else:
        asyncio.run(install())
        answer = {"schema": schema}
    if as_json:
        output.print_json(answer)
    else:
        click.echo(answer.get("sql", f"The schema {schema!r} is up to date."))
