"""Where a child process begins. Its plan comes from its parent, never by the command line."""

from aioqueue.cli.running.parent import Parent
from aioqueue.cli.running.program import execute

if __name__ == "__main__":
    parent = Parent()
    execute(parent.plan, parent)
