"""A program that kills its process group once the worker is gone, however that came about.

The child cannot do it, since it may hang with the GIL held.
"""

import os
import signal

if __name__ == "__main__":
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.read(0, 1)  # from a pipe that the worker holds open, and never writes to
    os.killpg(0, signal.SIGKILL)
