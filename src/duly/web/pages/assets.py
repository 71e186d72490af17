"""Serves styles and scripts. They hold no data, so they need no login."""

import gzip
import hashlib
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).parents[1] / "static"
_CACHE_FOREVER = "public, max-age=31536000, immutable"


class _Files(StaticFiles):
    """Static files under their digest, so that browsers may cache them and still see an upgrade at once."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        plain = path.removeprefix(f"{digest()}/")
        response = await super().get_response(plain, scope)
        if plain != path:
            response.headers["Cache-Control"] = _CACHE_FOREVER
        return response


def install(app: FastAPI) -> None:
    app.add_api_route("/static/plotly.js", plotly_script, include_in_schema=False)
    app.mount("/static", _Files(directory=_FOLDER))


def plotly_script(request: Request) -> Response:
    """Serve Plotly from the installed package. Pages ask for it by its version, so browsers may cache it."""
    headers = {"Cache-Control": _CACHE_FOREVER, "Vary": "Accept-Encoding"}
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(_plotly(), headers=headers, media_type="text/javascript")
    return Response(_gzipped_plotly(), headers={**headers, "Content-Encoding": "gzip"}, media_type="text/javascript")


@cache
def digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_FOLDER.rglob("*.*")))).hexdigest()[:12]


@cache
def plotly_version() -> str:
    return version("plotly")


@cache
def _gzipped_plotly() -> bytes:
    """Compress Plotly once: five megabytes for each request would hold up every other one."""
    return gzip.compress(_plotly(), 5)


def _plotly() -> bytes:
    """Read Plotly's script without importing the package."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
