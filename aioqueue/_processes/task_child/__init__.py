"""The program of a child process that runs tasks with `process=True`."""
