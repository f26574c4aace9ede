"""The command `dashboard`."""

import click

from aioqueue._processes.target import Target
from aioqueue.cli import failures, options
from aioqueue.cli.connecting import run_connected


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8700, show_default=True, type=click.IntRange(0, 65535))
@click.option("--read-only", is_flag=True, help="Show everything, but allow no actions.")
@options.database
def dashboard(target: Target, host: str, port: int, read_only: bool) -> None:
    """Serve the dashboard, behind a secret URL."""
    failures.require_extra(
        "dashboard", "The dashboard", "jinja2", "python_multipart", "starlette", "uvicorn"
    )
    from aioqueue.dashboard import serve

    run_connected(
        target, lambda jobs: serve(jobs, host=host, port=port, read_only=read_only), "info"
    )
