"""Serves /live, /ready and /metrics."""

import dataclasses
import logging
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from aioqueue._logs import log
from aioqueue.errors import ConfigError
from aioqueue.integrations.prometheus import Metrics
from aioqueue.records import Health


def serve(address: tuple[str, int], health: Callable[[], Health], metrics: Metrics) -> None:
    """In a thread and on a loop of its own, so that it answers whatever the jobs are doing."""

    async def live(request: Request) -> Response:
        now = health()
        return JSONResponse(dataclasses.asdict(now), 200 if now.live else 503)

    async def ready(request: Request) -> Response:
        now = health()
        return JSONResponse(dataclasses.asdict(now), 200 if now.ready else 503)

    app = Starlette(
        routes=[Route("/live", live), Route("/ready", ready), Route("/metrics", metrics)]
    )
    listener = _listen(*address)
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, log_level=logging.WARNING, access_log=False
    )
    run = uvicorn.Server(config).run
    threading.Thread(target=run, args=[[listener]], name="aioqueue-http", daemon=True).start()
    log.info("serving /live, /ready and /metrics", host=address[0], port=listener.getsockname()[1])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigError(f"--http cannot listen on {host}:{port}: {error.strerror}") from None
