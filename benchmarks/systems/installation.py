"""Finds each system's version, and installs the release and Graphile Worker on first use."""

import json
import shutil
import subprocess
from importlib import metadata

from benchmarks.systems import sources
from benchmarks.systems.remote import GRAPHILE_FOLDER
from benchmarks.systems.roster import AIOQUEUE, GRAPHILE, RELEASE, System


class NotInstalled(Exception):
    """Says what is missing."""


def installed_version(system: System) -> str:
    if system == AIOQUEUE:
        return f"the code in {sources.CHECKOUT}"
    if system == RELEASE:
        return _install_release()
    if system == GRAPHILE:
        return _install_graphile()
    try:
        return metadata.version(system.package)
    except metadata.PackageNotFoundError:
        raise NotInstalled(
            f"{system.package} is missing; see benchmarks/requirements.txt"
        ) from None


def _install_release() -> str:
    try:
        sources.unpack_release()
    except FileNotFoundError, subprocess.CalledProcessError:
        raise NotInstalled(
            f"it needs git, tar and a clone that has the commit {sources.RELEASE_COMMIT}"
        ) from None
    return f"aioqueue {sources.RELEASE_VERSION} ({sources.RELEASE_COMMIT})"


def _install_graphile() -> str:
    """npm picks the newest release that supports the Node on PATH."""
    if not shutil.which("node") or not shutil.which("npm"):
        raise NotInstalled("node and npm must be on PATH")
    node = subprocess.check_output(["node", "--print", "process.versions.node"], text=True).strip()

    manifest = GRAPHILE_FOLDER / "node_modules" / GRAPHILE.package / "package.json"
    if not manifest.exists():
        install = ["npm", "install", "--no-package-lock"]
        outcome = subprocess.run(install, cwd=GRAPHILE_FOLDER, capture_output=True, text=True)
        if outcome.returncode != 0:
            raise NotInstalled(f"npm install failed: {' '.join(outcome.stderr.split())[:300]}")
    return f"{json.loads(manifest.read_text())['version']} on Node {node}"
