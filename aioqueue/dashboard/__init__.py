"""The web dashboard. It needs the `dashboard` extra."""

from aioqueue.dashboard.app import dashboard
from aioqueue.dashboard.standalone import serve

__all__ = ["dashboard", "serve"]
