"""File names, variables and secrets that are not UTF-8 arrive as the bytes that they are."""

import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from duly import Scheduler

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="macOS takes only UTF-8 file names")
RAW = b"caf\xe9-1234"
NAME = os.fsdecode(RAW)


@pytest.fixture(autouse=True)
def raw_variable(monkeypatch):
    monkeypatch.setenv("RAW", NAME)


@pytest.mark.parametrize(
    "keys",
    [
        {"command": 'printf %s "$RAW" > seen'},
        {"command": "printf %s ${env:RAW} > seen"},
        {"command": ["sh", "-c", 'printf %s "$0" > seen', "${file:secret}"]},
        {"command": "cat > seen", "stdin": "${file:secret}"},
        {"command": 'printf %s "$DULY_PARAM_P" > seen', "params": {"p": "${file:secret}"}},
        {"command": 'printf %s "$DULY_ITEM" > seen', "for_each": "caf*"},
        {"command": 'printf %s "${PWD##*/}" > ../seen', "cwd": "${env:RAW}"},
        {"python": "jobs:write", "params": {"item": "${env:RAW}"}},
        {"python": "jobs:write", "for_each": "caf*"},
    ],
)
def test_a_job_gets_the_same_bytes(rig, keys):
    (rig.folder / NAME).mkdir()
    (rig.folder / "secret").write_bytes(RAW + b"\n")
    rig.write("jobs.py", "import os, pathlib\ndef write(item): pathlib.Path('seen').write_bytes(os.fsencode(item))")
    assert rig.run(**keys).ending == ("succeeded", None)
    assert (rig.folder / "seen").read_bytes() == RAW


def test_the_paths_of_data_actions_take_them(rig):
    rig.write(f"{NAME}/{NAME}.csv")
    assert rig.run(files={"action": "move", "folder": "${env:RAW}", "to": "${env:RAW}-old"}).result
    (rig.folder / f"{NAME}-old/{NAME}.csv").rename(database := rig.folder / f"{NAME}.db")
    run = rig.run(sql={"connection": "sqlite:///${env:RAW}.db", "run": "create table t (a int)"})
    assert run.ending == ("succeeded", None), run.texts
    assert database.read_bytes().startswith(b"SQLite")


def test_a_request_carries_them(rig):
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            headers = [self.headers[name].encode("latin-1") for name in ("X-Key", "X-Text", "Authorization")]
            seen.extend([self.path, *headers, self.rfile.read(int(self.headers["Content-Length"]))])
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://me:${{env:RAW}}@127.0.0.1:{server.server_port}/?k=${{env:RAW}}"
        headers = {"X-Key": "${env:RAW}", "X-Text": "é"}
        run = rig.run(http={"url": url, "method": "POST", "headers": headers, "body": "${env:RAW}"})
    assert run.result["status"] == 204
    assert seen == ["/?k=caf%E9-1234", RAW, "é".encode(), b"Basic " + base64.b64encode(b"me:" + RAW), RAW]
    assert "1234" not in "".join(run.texts)


@pytest.mark.parametrize(
    "keys", [{"python": "jobs:names"}, {"command": """printf '["%s"]' caf* > "$DULY_OUTPUT_FILE" """}]
)
def test_a_result_that_holds_them_is_kept_with_a_warning(rig, keys):
    rig.write(NAME)
    rig.write("jobs.py", "import glob\ndef names(): return glob.glob('caf*')")
    run = rig.run(**keys)
    assert run.result == ["caf?-1234"]
    assert run.texts == ["The result holds NUL or bytes that are not UTF-8. They are replaced, as in caf?-1234"]


def duly(*words, **variables):
    return subprocess.check_output([sys.executable, "-m", "duly", *words], env=os.environ | variables)


def test_commands_take_such_a_user_and_path_and_a_narrow_locale(sqlite_store_url, tmp_path, monkeypatch):
    monkeypatch.setenv("DULY_DATABASE_URL", sqlite_store_url)
    monkeypatch.setenv("LOGNAME", NAME)
    scheduler = Scheduler(sqlite_store_url)
    scheduler.define({"tasks": {"job": {"command": "echo é€"}}})
    with scheduler:
        assert scheduler.wait(scheduler.run("job").id, timeout=30).started_by == r"caf\xe9-1234"
    assert b"\xe9\\u20ac\n" in duly("logs", "job", PYTHONIOENCODING="latin-1")
    assert str(tmp_path / NAME) in json.loads(duly("db", "backup", tmp_path / NAME, "--json")).values()
