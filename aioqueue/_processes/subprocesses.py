"""Ends the processes that jobs have left behind."""

import multiprocessing.util
from contextlib import suppress

import psutil


class Subprocesses:
    def __init__(self) -> None:
        self._inherited = set(psutil.Process().children())
        """Such as a proxy that a script started before it ran this program in its own place."""

    def end_at_exit(self, *, programs_too: bool) -> None:
        """A job's programs must not run on beside its next run, if it was interrupted."""
        # Listed now, while a pool's workers are still the parents of theirs.
        programs = self._descendants() if programs_too else []
        # Once multiprocessing has closed its pools, and just before it joins what is left.
        multiprocessing.util.Finalize(None, _terminate, [programs], exitpriority=0)

    def _descendants(self) -> list[psutil.Process]:
        found = []
        for child in set(psutil.Process().children()) - self._inherited:
            with suppress(psutil.Error):
                found += [child, *child.children(recursive=True)]
        return found


def _terminate(programs: list[psutil.Process]) -> None:
    for worker in multiprocessing.active_children():  # an executor's never end unless told to
        worker.terminate()
    for program in programs:
        with suppress(psutil.Error):
            program.terminate()
