import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.command_line import row

PASSWORD = "correct horse battery\n"


@pytest.fixture
def hook():
    """A web server that answers each POST with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status = 200
        server.channels = {"channels": {"default": {"url": f"json://127.0.0.1:{server.server_port}/"}}}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_token_is_printed_alone_and_never_again(duly):
    secret = duly("token", "create", "ci", "--role", "operator").stdout
    assert re.fullmatch(r"duly_\S+\n", secret)
    assert row(duly("token", "list").stdout, "ci")[1] == "operator"
    assert secret.strip() not in duly("token", "--json").stdout
    duly("token", "revoke", "ci")
    assert duly.json("token") == []


def test_a_user_is_created_changed_and_removed_only_with_yes(duly):
    assert "standard input" in duly("user", "create", "bo", status=1).stderr
    duly("user", "create", "bo", "--project", "finance", input=PASSWORD)
    assert duly.json("user", "update", "bo", "--role", "editor")["projects"] == ["finance"]
    assert "--yes" in duly("user", "delete", "bo", input="y\n", status=1).stderr
    assert row(duly("user").stdout, "bo") == ["bo", "editor", "finance"]
    duly("user", "delete", "bo", "--yes")
    assert duly.json("user", "list") == []


def test_doctor_exits_1_with_causes_and_fixes_until_all_is_well(duly, hook, sqlite_store_url):
    from duly import Scheduler

    assert "duly serve" in duly("doctor", status=1).stdout
    assert "no_channel" in {finding["check"] for finding in duly.json("doctor", status=1)}
    duly.save(hook.channels)
    with Scheduler(sqlite_store_url):
        assert duly("doctor").stdout == "All is well.\n"


def test_a_channel_test_reports_the_answer_and_exits_by_it(duly, hook):
    duly.save(hook.channels)
    assert row(duly("channel").stdout, "default") == ["default", "url"]
    assert "delivered" in duly("channel", "test", "default").stdout
    hook.status = 500
    assert "500" in duly("channel", "test", "default", status=1).stdout


def test_an_undelivered_alert_is_listed_until_dismissed(duly, hook):
    hook.status = 500
    duly.save(hook.channels, broken={"command": "false"})
    duly("run", "broken", "--wait", status=1)
    assert "500" in duly("alerts", "--undelivered").stdout
    assert duly("alerts", "resend", 1).stdout == "Queued 1 alert.\n"
    duly("alerts", "dismiss", 1)
    assert duly.json("alerts", "--undelivered") == []
