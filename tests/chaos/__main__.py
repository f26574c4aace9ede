"""Runs workers, producers and schedules under random faults, and audits what they did."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.history import History
from tests.chaos.report import report
from tests.chaos.run import run


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--faults", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--spacing", type=float, default=4.5, help="mean seconds between faults; default: 4.5"
    )
    parser.add_argument(
        "--time-limit", type=float, default=1800, help="seconds until the run fails; default: 1800"
    )
    parser.add_argument(
        "--recovery-limit",
        type=float,
        default=15,
        help="seconds of uptime within which a killed process's jobs must be settled; default: 15",
    )
    return parser.parse_args()


def main():
    options, began = read_options(), time.monotonic()
    directory = Path(tempfile.mkdtemp(prefix="aioqueue-chaos-"))
    print(f"{options.jobs:,} jobs, {options.faults} faults, seed {options.seed}\n", flush=True)
    evidence = asyncio.run(run(directory, options))

    is_clean = report(History(directory, evidence), evidence)
    if is_clean:
        shutil.rmtree(directory)
        print(f"\nClean, in {time.monotonic() - began:.0f} s.")
    else:
        (directory / "postgres.log").write_text(evidence.server_log)
        (directory / "faults.log").write_text("".join(f"{each}\n" for each in evidence.faults))
        print(f"\nFAILED. The ledger and the logs are in {directory}")
    return 0 if is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
