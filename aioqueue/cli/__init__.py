"""The command line: `python -m aioqueue`.

Imports are most of a command's time, so the slow ones are made where they are needed: asyncio,
the database's driver, rich, structlog, and all that declares or runs tasks.
"""

import gc
import sys


def main() -> None:
    # Searching for garbage is wasted time during the imports, and at the exit.
    gc.disable()
    from aioqueue.cli import failures
    from aioqueue.cli.commands import commands

    gc.freeze()
    gc.enable()
    try:
        sys.exit(commands.main(standalone_mode=False))
    except Exception as error:
        sys.exit(failures.report(error))
    finally:
        gc.freeze()
