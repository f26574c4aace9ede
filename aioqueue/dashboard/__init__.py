"""The web dashboard. It needs the `dashboard` extra."""

from aioqueue.dashboard.access import Operator
from aioqueue.dashboard.app import dashboard
from aioqueue.dashboard.standalone import serve

__all__ = ["Operator", "dashboard", "serve"]
