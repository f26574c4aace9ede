import psutil
import pytest

from tests.killable import app
from tests.support.waiting import until


@pytest.fixture
def jobs(dsn, monkeypatch):
    """The importable app. What a test changes in it is undone."""
    monkeypatch.setattr(app.jobs.backend, "settings", app.jobs.settings)
    for hooks in ("listeners", "middleware", "before_enqueue"):
        monkeypatch.setattr(app.jobs.backend.hooks, hooks, [])
    app.jobs.configure(dsn=dsn, task_processes=1, context=[app.tenant])
    return app.jobs


@pytest.fixture
def note(tmp_path):
    return tmp_path / "pids"


async def noted(note):
    """The child, and what its job has started."""
    await until(note.exists)
    return [int(pid) for pid in note.read_text().split()]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def all_end(pids):
    await until(lambda: not any(map(is_alive, pids)))
