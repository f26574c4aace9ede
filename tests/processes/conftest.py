from tests.cli.conftest import jobs, offline, shell, submit

__all__ = ["jobs", "offline", "shell", "submit"]
