"""A streaming standby of a test's server."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import Server


@contextmanager
def running_standby(primary, port=None, **settings):
    """It streams from `port` if that is given, so that a proxy can hold replication up."""
    directory = Path(tempfile.mkdtemp(prefix="aioqueue-standby-"))
    standby = Server(directory, **{"fsync": "off", **settings})
    try:
        standby.cluster.run(
            "pg_basebackup",
            *("--dbname", primary.dsn(), "--pgdata", standby.cluster.reachable("data")),
            *("--checkpoint=fast", "--no-sync"),
        )
        (standby.cluster.data / "standby.signal").touch()
        standby.settings["primary_conninfo"] = (
            f"host=127.0.0.1 port={port or primary.port} user=postgres"
        )
        standby.start()
        yield standby
    finally:
        standby.stop("immediate")
        shutil.rmtree(directory)
