"""Adds up the metrics of a parent and its children, in prometheus_client's multiprocess mode."""

import atexit
import os
import shutil
import tempfile


def share_with_children() -> None:
    directory = tempfile.mkdtemp(prefix="aioqueue-metrics-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory
    write_as("parent")


def write_as(name: str) -> None:
    """Call it before the app's import, which may make metrics of its own.

    A child carries on in the files of an earlier one. Named by pid, they would pile up for ever.
    """
    from prometheus_client import values

    pid = os.getpid()
    values.ValueClass = values.MultiProcessValue(  # type: ignore[no-untyped-call]
        lambda: name if os.getpid() == pid else os.getpid()  # a fork needs files of its own
    )


def forget_gauges(name: str) -> None:
    from prometheus_client import multiprocess

    multiprocess.mark_process_dead(name)  # type: ignore[no-untyped-call]
