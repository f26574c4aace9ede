"""A PostgreSQL server on a loopback port, owned by the tests."""

import shutil
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

from aioqueue._postgres.cluster import Cluster


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, directory, **settings):
        self.cluster = Cluster(directory)
        self.port = free_port()
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            **settings,
        }

    def dsn(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def start(self):
        self.cluster.start(self.settings)

    def stop(self, mode="fast"):
        self.cluster.stop(mode)


@contextmanager
def running_server(**settings):
    directory = Path(tempfile.mkdtemp(prefix="aioqueue-test-"))
    server = Server(directory, **settings)
    try:
        server.cluster.create(superuser="postgres", auth="trust")
        server.start()
        yield server
    finally:
        server.stop("immediate")
        shutil.rmtree(directory)
