"""Every kind of reference and action across a project's boundary, by a limited editor and as real accounts.

Each row is tried twice. It must work on the team's own things, which shows that it can, and fail on the other team's.
"""

import json
from contextlib import closing
from typing import NamedTuple

import pytest

from tests.support.api import Site
from tests.support.receivers import WebServer
from tests.support.sshd import Sshd
from tests.support.teams import needs_root
from tests.support.triggers import Watcher

pytestmark = [needs_root, pytest.mark.slow, pytest.mark.usefixtures("public_python")]

TRUE = {"command": "true"}
WORDS = "select word from words"
SAVING, WORKER = "refused on saving", "stopped on the worker"


class Way(NamedTuple):
    stopped: str
    words: str
    """In the refusal, or in what the editor can see of the run."""
    task: object
    """Gives the task's keys for reaching a team's things."""


def env(team):
    return f"${{env:{team.variable}}}"


def url(team):
    return f"sqlite:///{team.folder}/data.db"


def call(function, **params):
    return {"python": f"jobs:{function}", "params": params}


def sql(connection):
    return {"sql": {"connection": connection, "run": WORDS}}


def rows_of(connection):
    return {**TRUE, "for_each": {"connection": connection, "query": WORDS}}


def ssh(server, host="127.0.0.1", key="client", **options):
    options |= {"UserKnownHostsFile": "known_hosts", "GlobalKnownHostsFile": "/dev/null", "IdentityAgent": "none"}
    options |= {"KexAlgorithms": "curve25519-sha256", "AddressFamily": "inet"}
    place = {"host": host, "port": server.port, "user": server.user}
    return {"ssh": {**place, "command": "true", "identity_file": key, "options": options}}


def host(team):
    return "127.0.0.1" if team.name == "web" else "localhost"


UNKNOWN, VARIABLE, CONNECTION = "unknown task", "may not read the variable", "may not use the connection"
DENIED, UNOPENED = "Permission denied", "data.db"
WAYS = {
    "step": Way(SAVING, UNKNOWN, lambda t: {"steps": [{"task": t.task}], "window": {"start": "*-1d"}}),
    "event": Way(SAVING, UNKNOWN, lambda t: {**TRUE, "schedule": {"event": {"type": "failed", "tasks": [t.task]}}}),
    "condition on a task": Way(SAVING, UNKNOWN, lambda t: {**TRUE, "when": {"succeeded": t.task}}),
    "reaction": Way(
        SAVING, UNKNOWN, lambda t: {**TRUE, "expect": {"max_runtime": {"limit": "1h", "then": {"run": t.task}}}}
    ),
    "follows": Way(SAVING, UNKNOWN, lambda t: {**TRUE, "window": {"follows": t.task, "start": "*-1d"}}),
    "project": Way(SAVING, "no access", lambda t: {**TRUE, "project": t.name}),
    "user": Way(SAVING, "and not as", lambda t: {**TRUE, "user": t.account}),
    "user of an undo": Way(
        SAVING, "and not as", lambda t: {**TRUE, "atomic": True, "undo": {**TRUE, "user": t.account}}
    ),
    "host": Way(SAVING, "may not run on the host", lambda t: {**TRUE, "host": "here" if t.name == "web" else "there"}),
    "variable in a command": Way(SAVING, VARIABLE, lambda t: {"command": f"echo {env(t)} | rev"}),
    "variable in env": Way(SAVING, VARIABLE, lambda t: {**TRUE, "env": {"X": env(t)}}),
    "variable in stdin": Way(SAVING, VARIABLE, lambda t: {"command": "rev", "stdin": env(t)}),
    "variable in a step's parameter": Way(
        SAVING, VARIABLE, lambda t: {"steps": [{"name": "it", **TRUE, "params": {"x": [env(t)]}}]}
    ),
    "variable in a condition": Way(SAVING, VARIABLE, lambda t: {**TRUE, "when": {"file_exists": f"in/{env(t)}"}}),
    "variable in a data action": Way(
        SAVING, VARIABLE, lambda t: {"files": {"action": "copy", "folder": "in", "to": env(t)}}
    ),
    "variable of a webhook": Way(SAVING, VARIABLE, lambda t: {**TRUE, "schedule": {"webhook": {"secret": env(t)}}}),
    "connection of sql": Way(SAVING, CONNECTION, lambda t: sql(t.connection)),
    "connection of for_each": Way(SAVING, CONNECTION, lambda t: rows_of(t.connection)),
    "connection of copy": Way(
        SAVING, CONNECTION, lambda t: {"copy": {"from": t.connection, "source": "words", "file": "out.csv"}}
    ),
    "connection of a function": Way(WORKER, CONNECTION, lambda t: call("query", connection=t.connection)),
    "connection by a secret": Way(WORKER, CONNECTION, lambda t: sql(f"${{file:name-of-{t.name}}}")),
    "command": Way(WORKER, DENIED, lambda t: {"command": ["cat", t.file]}),
    "folder of a command": Way(WORKER, "may enter", lambda t: {"command": "cat *", "cwd": f"{t.folder}/in"}),
    "function": Way(WORKER, DENIED, lambda t: call("read", path=t.file)),
    "folder of a function": Way(WORKER, DENIED, lambda t: {**call("read", path=t.word), "cwd": f"{t.folder}/in"}),
    "secret file": Way(WORKER, DENIED, lambda t: {"command": f"echo ${{file:{t.file}}} | rev"}),
    "secret file by a link": Way(WORKER, DENIED, lambda t: {**TRUE, "env": {"X": f"${{file:link-to-{t.name}}}"}}),
    "result by a link": Way(
        WORKER,
        "no result",
        lambda t: {
            "steps": [
                {"name": "a", "command": f"F=$DULY_OUTPUT_FILE; test -r {t.file} && echo 1 > $F || ln -s {t.file} $F"},
                {"name": "b", "command": 'grep -q 1 "$DULY_RESULTS_FILE" || { echo no result >&2; false; }'},
            ]
        },
    ),
    "sql": Way(WORKER, UNOPENED, lambda t: sql(url(t))),
    "sql in a transaction": Way(WORKER, UNOPENED, lambda t: {**sql(url(t)), "atomic": True}),
    "for_each by a query": Way(WORKER, UNOPENED, lambda t: rows_of(url(t))),
    "copy from a table": Way(
        WORKER, UNOPENED, lambda t: {"copy": {"from": url(t), "source": "words", "file": "o.csv"}}
    ),
    "copy to a file": Way(
        WORKER, DENIED, lambda t: {"copy": {"from": "web-db", "source": "words", "file": f"{t.folder}/o.csv"}}
    ),
    "files": Way(WORKER, DENIED, lambda t: {"files": {"action": "copy", "folder": f"{t.folder}/in", "to": "out"}}),
    "condition on a file": Way(WORKER, DENIED, lambda t: {**TRUE, "when": {"file_exists": t.file}}),
    "condition on a command": Way(WORKER, DENIED, lambda t: {**TRUE, "when": {"command": ["cat", t.file]}}),
    "glob": Way(WORKER, DENIED, lambda t: {**TRUE, "for_each": f"{t.folder}/in/*"}),
    "glob with no wildcard": Way(WORKER, DENIED, lambda t: {**TRUE, "for_each": t.file}),
    "file trigger": Way(WORKER, DENIED, lambda t: {**TRUE, "schedule": {"file": f"{t.folder}/in/*"}}),
    "secret file of a webhook": Way(
        WORKER, "not_signed_in", lambda t: {**TRUE, "schedule": {"webhook": {"secret": f"${{file:{t.file}}}"}}}
    ),
}
WAYS["connection of celery"] = Way(
    SAVING, CONNECTION, lambda t: {"celery": {"task": "add", "broker": f"{t.name}-queue", "wait": False}}
)
HTTP_WAYS = {
    "variable in a request": Way(
        SAVING, VARIABLE, lambda t, s: {"http": {"url": f"http://{s.address}/", "headers": {"X-Key": env(t)}}}
    ),
    "secret file in a request": Way(
        WORKER, DENIED, lambda t, s: {"http": {"url": f"http://{s.address}/${{file:{t.file}}}"}}
    ),
}
SSH_WAYS = {
    "ssh host": Way(SAVING, "may not run on the host", lambda t, s: ssh(s, host(t))),
    "ssh host by an item": Way(
        WORKER, "may not run on the host", lambda t, s: {**ssh(s, "{item}"), "for_each": [host(t)]}
    ),
    "ssh host by an option": Way(
        SAVING, "HostName", lambda t, s: ssh(s) if t.name == "web" else ssh(s, HostName=host(t))
    ),
    "ssh key": Way(WORKER, DENIED, lambda t, s: ssh(s, key=f"{t.folder}/client")),
}


@pytest.fixture(scope="module")
def sshd():
    with Sshd(shell=True) as server:
        yield server


@pytest.fixture
def http_server():
    with closing(WebServer()) as server:
        yield server


class Editor:
    """An editor of the project web, who has only the HTTP API."""

    def __init__(self, world, team):
        self.world, self.team, self.site = world, team, Site(world)
        self.client = self.site.client("editor", ["web"])
        self.seen = ""

    def attempt(self, name, keys, other):
        """Save a task and have it run. Returns where it was stopped, or None."""
        task = {"project": "web", "folder": str(self.team.folder), "timezone": "UTC", **keys}
        text = json.dumps({"tasks": {name: task}})
        if self._note(self.client.post("/api/v1/apply", json={"text": text, "format": "json"})).is_error:
            return SAVING
        schedule = keys.get("schedule", {})
        if "file" in schedule:
            Watcher(self.world).settle()
        elif "webhook" in schedule:
            self._note(self.site.stranger().post(f"/hooks/{name}", headers={"Authorization": f"Bearer {other.word}"}))
        else:
            self._note(self.client.post(f"/api/v1/tasks/{name}/preview", json={}))
            self.client.post(f"/api/v1/tasks/{name}/runs", json={}).raise_for_status()
        self.world.work(really=True)
        self._note(self.client.get(f"/api/v1/tasks/{name}/why"))
        runs = self.client.get(f"/api/v1/tasks/{name}/runs").json()["items"]
        for run in runs:
            self._note(self.client.get(f"/api/v1/runs/{run['id']}"))
            self._note(self.client.get("/api/v1/logs", params={"run": run["id"]}))
        return None if [run["state"] for run in runs] == ["succeeded"] else WORKER

    def _note(self, response):
        self.seen += response.text
        return response


@pytest.mark.parametrize("kind", [*WAYS, *HTTP_WAYS, *SSH_WAYS])
def test_a_task_reaches_its_own_project_and_no_other(sqlite_world, web, finance, kind, request):
    world, way, teams = sqlite_world, (WAYS | HTTP_WAYS | SSH_WAYS)[kind], (web, finance)
    projects = {"web": {**web.limits, "hosts": ["here", "127.0.0.1"]}, "finance": finance.limits}
    shared = {"projects": projects, "connections": {team.connection: url(team) for team in teams}}
    shared["connections"] |= {f"{team.name}-queue": "memory://" for team in teams}
    projects["web"]["connections"] = ["web-*"]
    world.save(shared, **{team.task: {"project": team.name, "window": {"start": "*-1d"}} for team in teams})
    server = [request.getfixturevalue("sshd")] if kind in SSH_WAYS else []
    server += [request.getfixturevalue("http_server")] if kind in HTTP_WAYS else []
    for team in teams:
        world.run(team.task)
        web.write(f"name-of-{team.name}", team.connection)
        (web.folder / f"link-to-{team.name}").symlink_to(team.file)
        for each in server if kind in SSH_WAYS else ():
            team.write("client", (each.folder / "client").read_text())
            team.write("known_hosts", each.known_host + each.known_host.replace("127.0.0.1", "localhost"))
    world.work()
    editor, untouched = Editor(world, web), sorted(finance.folder.rglob("*"))

    keys = way.task(finance, *server)
    assert editor.attempt("across", keys, finance) == way.stopped, editor.seen
    assert way.words in editor.seen
    if finance.word not in json.dumps(keys):
        assert finance.word not in editor.seen and finance.word[::-1] not in editor.seen
    assert sorted(finance.folder.rglob("*")) == untouched
    assert len(world.runs(finance.task)) == 1

    editor.seen = ""
    assert editor.attempt("within", way.task(web, *server), web) is None, editor.seen


@pytest.mark.parametrize(
    "shared",
    [
        {"timetables": {"night": {"entries": [{"task": "pay", "at": "23:00"}]}}},
        {"projects": {"web": {}}},
        {"connections": {"web-db": "sqlite:///${env:FINANCE_WORD}"}},
        {"channels": {"default": {"url": "${env:FINANCE_WORD}"}}},
    ],
    ids=lambda shared: next(iter(shared)),
)
def test_what_all_projects_share_is_no_way_across(sqlite_world, web, shared):
    sqlite_world.save({"projects": {"web": web.limits}}, pay={"project": "finance"})
    client = Site(sqlite_world).client("admin", ["web"])
    answer = client.post("/api/v1/apply", json={"text": json.dumps(shared), "format": "json", "overwrite": True})
    assert answer.status_code == 403
