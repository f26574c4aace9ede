"""The server behind `embedded:DIR`: started by its first user and stopped after its last.

Each user holds a shared lock on DIR/users.lock, which the kernel drops however the user ends. A
watcher process waits for the exclusive lock and then stops the server.
"""

import fcntl
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from aioqueue._core.errors import ConfigError
from aioqueue._store.connection.cluster import Cluster, hand_over, program_directory

_OWN_FILES = {"server", "socket", "users.lock", "start.lock", "watcher.lock"}


class EmbeddedServer:
    """Its methods block, so async code calls them in a thread."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.expanduser().absolute()
        self._socket_link = self._directory / "socket"
        self._membership: IO[str] | None = None

    def join(self) -> str:
        """Starts the server unless it is running, and returns its DSN."""
        program_directory()
        owner = pwd.getpwuid(os.geteuid()).pw_name
        try:
            self._make_private_directory()
            self._membership = self._membership or self._lock("users", fcntl.LOCK_SH)
            with self._lock("start", fcntl.LOCK_EX):
                self._start_watcher()
                cluster = self._cluster()
                if not cluster.data.exists():
                    # No TCP, and "peer" admits only the system user of the role's name.
                    cluster.create(superuser=owner, auth="peer")
                if not cluster.is_running():
                    self._start(cluster)
                sockets = self._socket_link.readlink()
        except OSError as error:
            raise ConfigError(f"embedded:{self._directory} cannot be used: {error}") from None
        return f"postgresql://{quote(owner)}@/postgres?host={quote(str(sockets))}&port=5432"

    def leave(self) -> None:
        """If this was the last user, returns once the server has stopped."""
        if self._membership is None:
            return
        self._membership.close()
        self._membership = None
        try:
            with self._lock("users", fcntl.LOCK_EX | fcntl.LOCK_NB):
                self._stop()
            self._wait_for_watcher()
        except BlockingIOError:
            # Other users remain, or the watcher is stopping the server, which this waits out.
            self._lock("users", fcntl.LOCK_SH).close()
        except FileNotFoundError:
            pass  # the directory has been deleted, which makes the server stop itself

    def stop_after_last_user(self) -> None:
        with self._lock("users", fcntl.LOCK_EX):
            self._stop()
            os.close(sys.stdin.fileno())  # the watcher's lock, let go before any newcomer gets in

    def _make_private_directory(self) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._directory.stat().st_uid != os.geteuid():
            raise PermissionError("the directory belongs to another user")
        contents = {path.name for path in self._directory.iterdir()}
        if contents <= _OWN_FILES:
            self._directory.chmod(0o700)
        elif "users.lock" not in contents:
            raise FileExistsError("the directory holds other files; name a new or empty one")

    def _start_watcher(self) -> None:
        with (
            suppress(BlockingIOError),
            self._lock("watcher", fcntl.LOCK_EX | fcntl.LOCK_NB) as lock,
        ):
            # Through a shell that exits, so that the watcher is nobody's child to wait for.
            watcher = [sys.executable, "-m", __name__, str(self._directory)]
            subprocess.run(
                ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "watcher", *watcher],
                stdin=lock,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                check=True,
            )

    def _wait_for_watcher(self) -> None:
        """Not for ever: it stays on if a new user has come meanwhile."""
        deadline = time.monotonic() + 3
        while time.monotonic() < deadline:
            with suppress(BlockingIOError), self._lock("watcher", fcntl.LOCK_EX | fcntl.LOCK_NB):
                return
            time.sleep(0.01)

    def _start(self, cluster: Cluster) -> None:
        # A socket's path ends at about 100 bytes, so it cannot be inside just any directory.
        self._remove_sockets()
        sockets = Path(tempfile.mkdtemp(prefix="aioqueue-", dir="/tmp"))
        hand_over(sockets)
        self._socket_link.symlink_to(sockets)
        cluster.start({"listen_addresses": "", "port": 5432, "unix_socket_directories": sockets})

    def _stop(self) -> None:
        if self._directory.exists():
            self._cluster().stop()
            self._remove_sockets()

    def _remove_sockets(self) -> None:
        if self._socket_link.is_symlink():
            shutil.rmtree(self._socket_link.readlink(), ignore_errors=True)
            self._socket_link.unlink()

    def _cluster(self) -> Cluster:
        return Cluster(self._directory / "server")

    def _lock(self, name: str, mode: int) -> IO[str]:
        file = (self._directory / f"{name}.lock").open("a")
        try:
            fcntl.flock(file, mode)
        except OSError:
            file.close()
            raise
        return file


if __name__ == "__main__":
    EmbeddedServer(Path(sys.argv[1])).stop_after_last_user()
    os._exit(0)  # the last user may be waiting to see it gone
