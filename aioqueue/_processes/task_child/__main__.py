"""Takes the descriptors of its line to the worker, and of a file for its last frames."""

import faulthandler
import os
import signal
import sys

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main() -> None:
    line, dump = map(int, sys.argv[1:])
    # A service manager signals every process, but how a job stops is for the worker to decide.
    # Programs that a job starts would inherit SIG_IGN.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    for descriptor in line, dump:
        os.set_inheritable(descriptor, False)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.register(signal.SIGUSR2, dump, all_threads=False, chain=True)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    from aioqueue._processes.task_child.service import Service  # slow, so after the signals

    Service(line).run()


if __name__ == "__main__":
    main()
