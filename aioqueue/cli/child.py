"""Where a child process begins. Its plan comes from its parent, never by the command line."""

from aioqueue._processes.parent import Parent
from aioqueue.cli.program import execute

if __name__ == "__main__":
    parent = Parent()
    execute(parent.plan, parent)
