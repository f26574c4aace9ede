"""Takes the descriptors of two sockets and of a file for its last frames, then the worker's path.

It is run as a file: `-m` would let the working directory decide which modules it imports.
"""

import faulthandler
import os
import signal
import socket
import sys

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main() -> None:
    orders, line, dump = map(int, sys.argv[1:4])
    sys.path[:] = sys.argv[4:]
    # A service manager signals every process, but how a job stops is for the worker to decide.
    # Programs that a job starts would inherit SIG_IGN.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    for descriptor in orders, line, dump:
        os.set_inheritable(descriptor, False)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.register(signal.SIGUSR2, dump, all_threads=False, chain=True)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    # Before any import can set a default timeout.
    order_socket, line_socket = socket.socket(fileno=orders), socket.socket(fileno=line)

    from aioqueue._processes.task_child.service import Service  # slow, so after the signals

    Service(line_socket).run(order_socket)


if __name__ == "__main__":
    main()
