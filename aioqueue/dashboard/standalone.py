"""Serves the dashboard by itself, behind a generated secret."""

import secrets
import socket
from types import FrameType

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse

from aioqueue._api.app import AioQueue
from aioqueue._core import checks
from aioqueue._core.sockets import listen
from aioqueue.dashboard.access import Check, Verdict, is_same
from aioqueue.dashboard.app import dashboard


async def serve(
    jobs: AioQueue, *, host: str = "127.0.0.1", port: int = 8700, read_only: bool = False
) -> None:
    """Connects, prints the URL to open, and serves until INT or TERM. Port 0 takes a free one."""
    secret = secrets.token_urlsafe(32)
    host, port = checks.name("host", host), checks.integer("port", port, 0, 65_535)
    with listen("The dashboard", host, port) as listener:
        address, port = listener.getsockname()[:2]
        # Browsers share cookies between ports, and two dashboards must not share this one.
        auth = _knows(secret, cookie=f"aioqueue_dashboard_{port}")
        config = uvicorn.Config(
            dashboard(jobs, auth=auth, read_only=read_only),
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,  # it would hold the secret
            timeout_graceful_shutdown=5,
        )
        async with jobs:
            address = f"[{address}]" if ":" in address else address
            await _Server(config, f"http://{address}:{port}/?secret={secret}").serve([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, url: str) -> None:
        super().__init__(config)
        self._url = url

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        print(f"The dashboard is at {self._url}", flush=True)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again, before the app has disconnected."""
        self.should_exit = True


def _knows(secret: str, cookie: str) -> Check:
    def check(request: Request) -> Verdict:
        if is_same(request.query_params.get("secret", ""), secret):
            response = RedirectResponse("./", 303)  # takes the secret out of the address bar
            response.set_cookie(cookie, secret, httponly=True, secure=request.url.scheme == "https")
            return response
        return is_same(request.cookies.get(cookie, ""), secret) or PlainTextResponse(
            "Open the address that the dashboard printed when it started.", 403
        )

    return check
