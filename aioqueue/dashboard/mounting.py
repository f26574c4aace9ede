"""Makes the dashboard work at any path, in any framework and behind any proxy."""

from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.types import Scope

_ROOT = "aioqueue.dashboard.root"


def as_if_at_root(scope: Scope) -> Scope:
    """Starlette leaves the mount's path in; Litestar takes it out and adds a slash."""
    mount_path = scope.get("root_path", "")
    proxy_path = scope.get("app_root_path", mount_path)
    path = f"{scope['path']}/".removeprefix(f"{proxy_path}/").removeprefix("/")
    route = f"/{path}".removeprefix(f"{mount_path.removeprefix(proxy_path)}/").strip("/")
    requested = unquote(scope.get("raw_path") or scope["path"]).partition("?")[0]
    return {**scope, "path": f"/{route}", "root_path": "", _ROOT: _way_to_root(requested, route)}


def link(request: Request, route: str = "", /, **query: object) -> str:
    """A relative URL, since only the browser knows the whole of the dashboard's own."""
    return f"{request.scope[_ROOT]}{address(route, **query)}"


def address(route: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{route}?{urlencode(given)}" if given else route


def _way_to_root(requested: str, route: str) -> str:
    if route:
        return "../" * (route.count("/") + requested.endswith("/")) or "./"
    return "./" if requested.endswith("/") else f"./{quote(requested.rpartition('/')[2])}/"
