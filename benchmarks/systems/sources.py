"""Which copy of aioqueue a process imports: the checkout's, or the release's."""

import os
import subprocess
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.systems.roster import RELEASE, System

RELEASE_VERSION, RELEASE_COMMIT = "0.1.0", "f2e33d1"
CHECKOUT = Path(__file__).resolve().parents[2]
RELEASE_FOLDER = CHECKOUT / "benchmarks" / "releases" / RELEASE_COMMIT


def folder(system: System) -> Path:
    return RELEASE_FOLDER if system == RELEASE else CHECKOUT


def environment(system: System) -> dict[str, str]:
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(folder(system)), str(CHECKOUT)]),
        "PYTHONSAFEPATH": "1",  # or the working directory's aioqueue would come first
        "PYTHONDONTWRITEBYTECODE": "",  # cached bytecode, as an installed package has
    }


def check_imported(system: System) -> None:
    found = Path(import_module("aioqueue").__path__[0]).parent
    if found != folder(system):
        raise ImportError(f"{system.name} was imported from {found}, not {folder(system)}")


def unpack_release() -> None:
    """It shares the checkout's dependencies, so only aioqueue's own code differs."""
    if RELEASE_FOLDER.exists():
        return
    export = ["git", "archive", RELEASE_COMMIT, "aioqueue", "sql"]
    archive = subprocess.run(export, cwd=CHECKOUT, capture_output=True, check=True).stdout
    RELEASE_FOLDER.parent.mkdir(exist_ok=True)
    # Unpacked aside and renamed, so that an interruption leaves no half of it.
    draft = Path(tempfile.mkdtemp(dir=RELEASE_FOLDER.parent))
    subprocess.run(["tar", "-x"], input=archive, cwd=draft, capture_output=True, check=True)
    draft.rename(RELEASE_FOLDER)
