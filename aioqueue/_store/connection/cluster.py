"""One PostgreSQL data directory and the programs that create, start and stop it."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from aioqueue._core.errors import ConfigError

# Every child sees the cluster's directory under this descriptor; see Cluster.reachable.
_DIRECTORY_FD = 9


@cache
def program_directory() -> Path:
    """Where PostgreSQL's server programs are: AIOQUEUE_PG_BIN, else `pg_config --bindir`."""
    directory = os.environ.get("AIOQUEUE_PG_BIN", "").strip()
    if not directory and shutil.which("pg_config"):
        answer = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        directory = answer.stdout.strip()
    if not directory or not Path(directory, "initdb").is_file():
        raise ConfigError(
            f"PostgreSQL's server programs are not in {directory or 'any known place'}. Install "
            "them with `apt install postgresql`, or with `brew install postgresql@18` and "
            "`export AIOQUEUE_PG_BIN=$(brew --prefix postgresql@18)/bin`. If you have them, set "
            "AIOQUEUE_PG_BIN to the directory that holds initdb."
        )
    return Path(directory).absolute()


def service_account() -> pwd.struct_passwd | None:
    """The user to run the server as, if this one is root, whom PostgreSQL refuses."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def hand_over(directory: Path) -> None:
    """Lets the server's user write to a directory."""
    if account := service_account():
        os.chown(directory, account.pw_uid, account.pw_gid)


class Cluster:
    """A server whose data and log live in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.data = self.directory / "data"
        self.log = self.directory / "log"
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        hand_over(self.directory)

    def create(self, superuser: str, auth: str) -> None:
        # Built aside and renamed, so that an interrupted initdb leaves nothing half made.
        draft = self.directory / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        options = ["--encoding=UTF8", "--locale=C", f"--username={superuser}", f"--auth={auth}"]
        self.run("initdb", "-D", self.reachable("draft"), *options)
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.write("include_if_exists = 'aioqueue.conf'\n")
        draft.rename(self.data)

    def start(self, settings: Mapping[str, object]) -> None:
        configuration = self.data / "aioqueue.conf"
        configuration.write_text(
            "".join(f"{name} = '{value}'\n" for name, value in settings.items())
        )
        hand_over(configuration)
        self.control("start", "--log", self.reachable("log"))

    def stop(self, mode: str = "fast") -> None:
        if self.is_running():
            self.control("stop", "--mode", mode)

    def is_running(self) -> bool:
        return self._spawn("pg_ctl", "status", "-D", self.reachable("data")).returncode == 0

    def control(self, action: str, *options: str) -> None:
        self.run("pg_ctl", action, "--wait", "-D", self.reachable("data"), *options)

    def run(self, program: str, *arguments: str) -> None:
        outcome = self._spawn(program, *arguments)
        if outcome.returncode != 0:
            log = self.log.read_text(errors="replace") if self.log.exists() else ""
            details = [*outcome.stderr.splitlines(), *log.splitlines()[-3:]]
            raise ConfigError(f"{program} failed in {self.directory}: {' '.join(details)}")

    def reachable(self, name: str) -> str:
        """The path by which the server's user gets to a file in the cluster's directory.

        That user may be unable to cross the directory's parents, such as root's home. An
        inherited descriptor skips them, and no permission has to be widened.
        """
        if service_account() and Path("/proc/self/fd").is_dir():
            return f"/proc/self/fd/{_DIRECTORY_FD}/{name}"
        return str(self.directory / name)

    def _spawn(self, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        account = service_account()
        script = f'exec "$@" {_DIRECTORY_FD}<.'
        return subprocess.run(
            ["/bin/sh", "-c", script, program, program_directory() / program, *arguments],
            cwd=self.directory,
            env={"PATH": os.defpath, "LC_ALL": "C"},  # PGPORT and its kin are for other servers
            user=account and account.pw_uid,
            group=account and account.pw_gid,
            extra_groups=[] if account else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
