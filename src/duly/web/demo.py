"""`duly demo`: a temporary store whose example jobs really run."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode, urlsplit

from duly.app.serve import serve
from duly.model.permissions import Actor
from duly.service.facade import Service
from duly.web.server import web_server

_JOBS = Path(__file__).with_name("demo_jobs")
_USER = "demo"


def serve_demo(flags: Mapping[str, Any]) -> None:
    """Serve the demo until SIGTERM or Ctrl-C, and leave nothing behind. `flags` are settings, such as `port`."""
    with TemporaryDirectory(prefix="duly-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        shutil.copytree(_JOBS, folder, dirs_exist_ok=True)
        _isolate_settings(folder)
        settings = {"machine": "demo", **flags, "database_url": f"sqlite:///{folder / 'duly.db'}"}
        serve([folder / "tasks.yaml"], flags=settings, web=_demo_server)


def _isolate_settings(folder: Path) -> None:
    """Ignore the user's settings, which could make the demo ping a real monitor and hide a real outage."""
    for variable in [each for each in os.environ if each.startswith("DULY_")]:
        del os.environ[variable]
    (folder / "config.toml").touch()
    os.environ["DULY_CONFIG"] = str(folder / "config.toml")


@contextmanager
def _demo_server(service: Service, loop_errors: Callable[[], Mapping[str, str]]) -> Iterator[str]:
    password = secrets.token_urlsafe(18)
    service.create_user(_USER, password, role="admin")
    visitor = service.acting_as(Actor(_USER))
    visitor.start_timetable("batch")
    for first_of_the_night in ("orders", "stock"):
        visitor.run(first_of_the_night)
    with web_server(service, loop_errors) as base:
        page = urlencode({"next": f"{urlsplit(base).path}/"})
        account = urlencode({"name": _USER, "password": password})
        link = f"{base}/login?{page}#{account}"
        print(f"The demo is running, and Ctrl-C ends it. This link signs you in:\n  {link}", flush=True)
        yield base
