"""The app under test, at default settings. Every run writes its start and end in the ledger."""

from tests.chaos.app import options, tasks, workflows
from tests.chaos.app.recording import jobs

__all__ = ["jobs", "options", "tasks", "workflows"]
