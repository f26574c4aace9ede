"""For workers without a web server: python -m aioqueue run examples.documents.worker:jobs"""

from examples.documents import tasks  # noqa: F401 - which declares them
from examples.documents.queue import configure_queue, jobs
from examples.documents.settings import get_settings

__all__ = ["jobs"]

configure_queue(get_settings())
