"""A PostgreSQL server on a loopback port, owned by the tests."""

import shutil
import socket
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from aioqueue._store.connection.cluster import Cluster

_reservations = []


def free_port():
    """A port that refuses connections until a server that is told its number listens on it.

    On Linux it stays bound, so the kernel gives it to nobody else, even while that server is
    down. Elsewhere that would keep the server out too.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    reservation.bind(("127.0.0.1", 0))
    port = reservation.getsockname()[1]
    if sys.platform == "linux":
        _reservations.append(reservation)
    else:
        reservation.close()
    return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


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
