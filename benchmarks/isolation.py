"""Gives a scenario that hosts aioqueue itself a fresh process, with the trial's version of it."""

import asyncio
import json
import os
import pickle
import sys
import traceback
from contextlib import suppress
from functools import partial

import psutil
import uvloop

from benchmarks.logs import discard_stdout
from benchmarks.scenario import CheckFailed, Figure, Run, Trial
from benchmarks.systems import sources


def isolated(run: Run, **parameters: object) -> Run:
    return partial(_in_new_process, partial(run, **parameters))


async def _in_new_process(run: Run, trial: Trial) -> list[Figure]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=sources.environment(trial.system),
    )
    try:
        output, _ = await process.communicate(pickle.dumps((run, trial)))
    finally:
        if process.returncode is None:  # out of time
            _kill_with_children(process.pid)
            await process.wait()
    if process.returncode != 0:
        raise CheckFailed(output.decode() or f"the process exited with {process.returncode}")
    return [Figure(*fields) for fields in json.loads(output)]


def _kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


async def _serve() -> None:
    answer = discard_stdout()
    try:
        run, trial = pickle.load(sys.stdin.buffer)
        sources.check_imported(trial.system)
        output, status = json.dumps(await run(trial)), 0
    except Exception as error:
        traceback.print_exc()
        output, status = repr(error), 1
    print(output, end="", file=answer, flush=True)
    os._exit(status)  # a scenario may leave a stalled worker behind, which would be slow to stop


if __name__ == "__main__":
    uvloop.run(_serve())
