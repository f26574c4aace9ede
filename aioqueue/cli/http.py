"""Serves /live, /ready and /metrics."""

import dataclasses
import logging
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from aioqueue._core.logs import log
from aioqueue._core.records import Health
from aioqueue._core.sockets import listen
from aioqueue.integrations.prometheus import Metrics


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
    listener = listen("--http", *address)
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, log_level=logging.WARNING, access_log=False
    )
    run = uvicorn.Server(config).run
    threading.Thread(target=run, args=[[listener]], name="aioqueue-http", daemon=True).start()
    log.info("serving /live, /ready and /metrics", host=address[0], port=listener.getsockname()[1])
