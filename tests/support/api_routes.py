"""Every route of the web application, with who may use it and a request that succeeds on the furnished store."""

import socket
import sqlite3
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import quote

from tests.support.api import PASSWORD

HUSH = "hush"
"""In everything about the project that limited callers must not see."""
TASK_FILE = "tasks: {fresh: {command: 'true', project: mine}}"
A_LOCK = {"kind": "lock", "name": "fresh", "yaml": "capacity: 2"}
NAMES = {
    "tasks": "open",
    "runs": 1,
    "timetables": "night",
    "locks": "db",
    "channels": "default",
    "users": "spare",
    "tokens": "spare",
    "definitions": "calendar",
    "{kind}": "workdays",
    "entries": "early",
    "versions": "calendar",
    "connections": "memory",
    "backfills": 1,
}
"""What a parameter in a path is filled with, by what stands before it."""


class Route(NamedTuple):
    role: str
    """The least one, or `stranger`."""
    body: dict | None = None
    query: dict | None = None
    names: dict | None = None
    shared: bool = False
    """Refused to whoever is limited to projects."""
    file: str = ""
    """What to ask a folder for."""


API = {
    "GET /openapi.json": Route("viewer"),
    "GET /tasks": Route("viewer"),
    "GET /facets": Route("viewer"),
    "GET /tasks/{name}": Route("viewer"),
    "DELETE /tasks/{name}": Route("editor", names={"tasks": "spare"}),
    "GET /tasks/{name}/history": Route("viewer"),
    "GET /tasks/{name}/next": Route("viewer"),
    "GET /tasks/{name}/why": Route("viewer"),
    "GET /tasks/{name}/trends": Route("viewer"),
    "GET /tasks/{name}/hints": Route("viewer"),
    "GET /tasks/{name}/runs": Route("viewer"),
    "POST /tasks/{name}/runs": Route("starter"),
    "POST /tasks/{name}/runs/batch": Route("operator", {"runs": [{}]}),
    "POST /tasks/{name}/preview": Route("operator"),
    "POST /tasks/{name}/pause": Route("operator"),
    "POST /tasks/{name}/resume": Route("operator"),
    "POST /tasks/{name}/unschedule": Route("editor"),
    "POST /tasks/{name}/deploy": Route("editor", names={"tasks": "spare"}),
    "POST /tasks/{name}/ping-url": Route("editor", names={"tasks": "far"}),
    "POST /tasks/{name}/clone": Route("editor", {"name": "copy"}),
    "GET /tasks/{name}/watermark": Route("viewer"),
    "PUT /tasks/{name}/watermark": Route("operator", {"to": "*-3d"}),
    "POST /tasks/{name}/reset-positions": Route("operator", {}),
    "GET /tasks/{name}/backfills": Route("viewer"),
    "POST /tasks/{name}/backfills": Route("operator", {"start": "*-9d", "end": "*-8d"}),
    "POST /pause": Route("operator", {"all": True}),
    "GET /pauses": Route("viewer"),
    "POST /pauses/cancel": Route("operator", {"all": True}),
    "POST /resume": Route("operator", {"all": True}),
    "GET /runs": Route("viewer"),
    "GET /runs/{run_id}": Route("viewer"),
    "POST /runs/cancel": Route("operator", {"key": "open"}),
    "POST /runs/{run_id}/cancel": Route("operator", names={"runs": 3}),
    "POST /runs/{run_id}/retry": Route("operator"),
    "POST /runs/{run_id}/mark": Route("operator", {"state": "succeeded", "reason": "by hand", "skip_data": True}),
    "POST /runs/{run_id}/approve": Route("operator", names={"runs": 5}),
    "POST /runs/{run_id}/reject": Route("operator", names={"runs": 5}),
    "GET /graph": Route("viewer", query={"all": True}),
    "GET /runs/{run_id}/graph": Route("viewer"),
    "GET /report": Route("viewer"),
    "POST /report": Route("operator", {"to": "default"}, shared=True),
    "GET /logs": Route("viewer"),
    "POST /purge": Route("editor", {"keep": 0}),
    "GET /alerts": Route("viewer"),
    "POST /alerts/resend": Route("operator", {"all": True}),
    "POST /alerts/dismiss": Route("operator", {"all": True}),
    "POST /channels/{name}/test": Route("operator", shared=True),
    "GET /next": Route("viewer", query={"schedule": "@daily"}),
    "GET /forecast": Route("viewer", query={"span": "3h"}),
    "GET /timetables": Route("viewer"),
    "GET /timetables/{name}": Route("viewer", shared=True),
    "GET /timetables/{name}/periods": Route("viewer", shared=True),
    "POST /timetables/{name}/start": Route("operator", shared=True),
    "POST /timetables/{name}/stop": Route("operator", shared=True),
    "POST /timetables/{name}/suspend": Route("operator", shared=True),
    "POST /timetables/{name}/resume": Route("operator", shared=True),
    "PATCH /timetables/{name}/entries/{entry}": Route("operator", {"at": "23:00"}, shared=True),
    "POST /timetables/{name}/entries/{entry}/reset": Route("operator", shared=True),
    "POST /timetables/{name}/entries/{entry}/run": Route("operator", shared=True),
    "POST /apply": Route("editor", {"text": TASK_FILE}),
    "POST /validate": Route("editor", {"text": TASK_FILE}),
    "POST /import": Route("editor", {"text": TASK_FILE, "format": "yaml"}),
    "GET /export": Route("viewer"),
    "GET /export/runs": Route("viewer"),
    "GET /schema": Route("viewer"),
    "GET /definitions": Route("viewer"),
    "GET /definitions/{kind}": Route("viewer"),
    "GET /definitions/{kind}/{name}": Route("viewer"),
    "DELETE /definitions/{kind}/{name}": Route("editor", shared=True),
    "POST /editor/schedule/review": Route("editor", {"task": "open", "schedule": {"every": "2h"}}),
    "POST /editor/schedule": Route(
        "editor", {"task": "open", "schedule": {"every": "2h"}, "version": 1799056800_000000, "overwrite": True}
    ),
    "POST /editor/task/review": Route("editor", {"name": "fresh", "yaml": "{command: 'true', project: mine}"}),
    "POST /editor/task": Route("editor", {"name": "fresh", "yaml": "{command: 'true', project: mine}"}),
    "POST /editor/definition/review": Route("editor", A_LOCK, shared=True),
    "POST /editor/definition": Route("editor", A_LOCK, shared=True),
    "POST /editor/definition/test": Route(
        "editor", {"kind": "connection", "name": "x", "yaml": "sqlite://"}, shared=True
    ),
    "GET /editor/regions": Route("editor", query={"country": "DE"}),
    "POST /connections/{name}/test": Route("editor", shared=True),
    "GET /versions/{kind}/{name}": Route("viewer"),
    "DELETE /tasks/{name}/draft": Route("editor", names={"tasks": "far"}),
    "POST /tasks/{name}/backfills/{backfill_id}/cancel": Route("operator"),
    "GET /nodes": Route("viewer"),
    "POST /nodes/{node}/drain": Route("admin", shared=True),
    "POST /reload": Route("operator", shared=True),
    "GET /locks": Route("viewer"),
    "POST /locks/{name}/hold": Route("operator", shared=True),
    "POST /locks/{name}/free": Route("operator", names={"locks": "held"}, shared=True),
    "GET /doctor": Route("viewer"),
    "GET /audit": Route("viewer"),
    "GET /me": Route("viewer"),
    "POST /me/password": Route("viewer", {"current": PASSWORD, "new": "another one"}),
    "GET /users": Route("admin"),
    "POST /users": Route("admin", {"name": "fresh", "password": PASSWORD, "projects": ["mine"]}),
    "PATCH /users/{name}": Route("admin", {"role": "editor"}),
    "DELETE /users/{name}": Route("admin"),
    "GET /tokens": Route("admin"),
    "POST /tokens": Route("admin", {"name": "fresh", "projects": ["mine"]}),
    "DELETE /tokens/{name}": Route("admin"),
}

OTHERS = {
    "GET /metrics": Route("viewer"),
    "GET /healthz": Route("stranger"),
    "HEAD /healthz": Route("stranger"),
    "POST /login": Route("stranger", {"name": "spare", "password": PASSWORD}),
    "POST /logout": Route("stranger"),
    "POST /setup": Route("nobody", {"code": "used", "name": "fresh", "password": PASSWORD}),
}

PAGES = {
    "GET /login": Route("stranger"),
    "GET /setup": Route("stranger"),
    "GET /static": Route("stranger", file="/js/api.js"),
    "GET /static/plotly.js": Route("stranger"),
    "GET /": Route("viewer"),
    "GET /deadlines": Route("viewer"),
    "GET /schedules": Route("viewer", query={"open": "open"}),
    "GET /graph": Route("viewer"),
    "GET /tasks": Route("viewer"),
    "GET /tasks/{name}": Route("viewer"),
    "GET /tasks/{name}/history": Route("viewer"),
    "GET /tasks/{name}/edit": Route("editor"),
    "GET /tasks/{name}/schedule": Route("editor"),
    "GET /new-task": Route("editor"),
    "GET /import": Route("editor"),
    "GET /runs": Route("viewer"),
    "GET /runs/{run_id}": Route("viewer"),
    "GET /logs": Route("viewer"),
    "GET /timeline": Route("viewer"),
    "GET /timetables": Route("viewer"),
    "GET /timetables/{name}": Route("viewer", shared=True),
    "GET /calendars": Route("viewer"),
    "GET /locks": Route("viewer"),
    "GET /channels": Route("viewer"),
    "GET /nodes": Route("viewer"),
    "GET /audit": Route("viewer"),
    "GET /account": Route("viewer"),
    "GET /users": Route("admin"),
    "GET /tokens": Route("admin"),
    "GET /connections": Route("viewer"),
    "GET /projects": Route("viewer"),
}

DIALOGS = {
    "tasks/{name}/run": Route("starter"),
    "tasks/{name}/backfill": Route("operator"),
    "tasks/{name}/backfills/{backfill_id}/cancel": Route("operator"),
    "tasks/{name}/resume": Route("operator"),
    "tasks/{name}/copy": Route("editor"),
    "tasks/{name}/deploy": Route("editor", names={"tasks": "far"}),
    "tasks/{name}/discard-draft": Route("editor", names={"tasks": "far"}),
    "tasks/{name}/delete": Route("editor"),
    "runs/{run_id}/cancel": Route("starter"),
    "runs/{run_id}/retry": Route("operator"),
    "runs/{run_id}/mark": Route("operator"),
    "runs/{run_id}/approve": Route("viewer", names={"runs": 5}),
    "runs/{run_id}/reject": Route("viewer", names={"runs": 5}),
    "tasks/{name}/pause": Route("operator"),
    "tasks/{name}/ping-url": Route("editor", names={"tasks": "far"}),
    "purge": Route("editor"),
    "timetables/{name}/suspend": Route("operator", shared=True),
    "timetables/{name}/stop": Route("operator", shared=True),
    "timetables/{name}/entries/{entry}/start": Route("operator", shared=True),
    "timetables/{name}/entries/{entry}/change": Route("operator", shared=True),
    "timetables/{name}/entries/{entry}/keep": Route("operator", shared=True),
    "definitions/{kind}/new": Route("editor", names={"definitions": "timetable"}, shared=True),
    "definitions/{kind}/{name}/edit": Route("editor", shared=True),
    "definitions/{kind}/{name}/delete": Route("editor", shared=True),
    "locks/{name}/hold": Route("operator", shared=True),
    "locks/{name}/free": Route("operator", shared=True),
    "nodes/{node}/drain": Route("admin", shared=True),
    "new-user": Route("admin"),
    "users/{name}/edit": Route("admin"),
    "users/{name}/delete": Route("admin"),
    "new-token": Route("admin"),
    "tokens/{name}/revoke": Route("admin"),
}

ROUTES = {**{key.replace(" ", " /api/v1"): route for key, route in API.items()}, **OTHERS, **PAGES}
ROUTES |= {f"GET /dialogs/{path}": route for path, route in DIALOGS.items()}


def filled(template, names):
    parts = template.split("/")
    pairs = zip(["", *parts], parts, strict=False)
    return "/".join(quote(str(names[before]), safe="") if part[:1] == "{" else part for before, part in pairs)


@contextmanager
def furnished(world):
    """One of everything; yields `NAMES` with the node's. Its only channel leads to a socket that is opened here."""
    with socket.socket(type=socket.SOCK_DGRAM) as log_server:
        log_server.bind(("127.0.0.1", 0))
        shared = {
            "calendars": {"workdays": {"weekdays": ["mon", "tue"]}},
            "channels": {"default": {"event_log": f"127.0.0.1:{log_server.getsockname()[1]}"}},
            "connections": {"memory": "sqlite://"},
            "locks": {"db": {"capacity": 1}, "held": {"capacity": 1}},
            "projects": {HUSH: {"serial": True}},
            "timetables": {"night": {"entries": [{"name": "early", "task": f"{HUSH}-task", "at": "09:00"}]}},
        }
        work = {"window": {"start": "*-2d"}, "locks": ["db"], "schedule": "30 * * * *"}
        tasks = {
            "open": {"command": "echo plain words; false", "project": "mine", **work},
            f"{HUSH}-task": {"command": f"echo {HUSH}; false", "project": HUSH, "category": HUSH, **work},
        }
        world.save(shared, **tasks)
        world.save(far={"external": True, "project": "mine"})
        world.save(draft=True, far={"external": True, "project": "mine", "description": "A draft."})
        world.save(draft=True, spare={"project": "mine"})
        world.save(draft=True, **{f"{HUSH}-draft": {"project": HUSH}})
        world.add_worker(["scheduler"])
        for name in tasks:
            world.run(name)
            world.work(really=True)
        for name in tasks:
            world.run(name, key=name)
        world.save(asks={"steps": [{"name": "ask", "approve": True}], "project": "mine", "priority": 1})
        world.run("asks")
        world.perform(*world.claim(1))
        for name in tasks:
            world.set_watermark(name, 1, position="id", skip_data=True)
        world.cancel(world.backfill("open", "*-20d", "*-19d").run.id)
        world.pause(*tasks, start="*+1h", duration="1h")
        world.start_timetable("night")
        world.tick().hold_lock("held")
        world.create_user("spare", PASSWORD, projects=["mine"])
        world.create_token("spare", projects=["mine"])
        world.create_token(f"{HUSH}-token", projects=[HUSH])
        yield {**NAMES, "nodes": world.worker.id}


@contextmanager
def rewindable(world):
    """Yields a function that puts a SQLite store back as it is now."""
    with closing(sqlite3.connect(world.store.dialect.path)) as live, closing(sqlite3.connect(":memory:")) as saved:
        live.execute("PRAGMA synchronous=OFF")
        live.backup(saved)
        yield lambda: saved.backup(live)
