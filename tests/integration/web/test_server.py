"""The real server, on sockets that these tests open."""

import http.client
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from duly.errors import DulyError
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from duly.web import health
from duly.web.server import web_server
from tests.support.api import PASSWORD, Site, refusal


def service_of(world, **settings):
    return Service(world.store, Settings(**{"port": 0, **settings}))


def client_of(base):
    return httpx.Client(base_url=base, trust_env=False)


def test_the_setup_link_is_printed_only_while_there_is_no_user(sqlite_world, capsys):
    with web_server(service_of(sqlite_world), dict) as base, client_of(base) as client:
        (code,) = re.findall(rf"{base}/setup\?code=(\S+)", capsys.readouterr().out)
        assert client.post("/setup", json={"code": code, "name": "ada", "password": PASSWORD}).status_code == 200
        assert client.get("/api/v1/me").json()["role"] == "admin"
    with web_server(service_of(sqlite_world, port=urlsplit(base).port), dict) as again:
        assert again == base
        assert "setup" not in capsys.readouterr().out


def test_a_taken_port_is_an_error_if_chosen_and_passed_over_if_not(sqlite_world, caplog):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with (
            pytest.raises(DulyError, match=f"port {port} .* is taken"),
            web_server(service_of(sqlite_world, port=port)),
        ):
            pass
        by_default = Settings.model_construct(set(), port=port)
        with web_server(Service(sqlite_world.store, by_default)) as base, client_of(base) as client:
            assert client.get("/healthz").status_code == 200
            assert f"this console uses {urlsplit(base).port}" in caplog.text


@contextmanager
def proxy(strips):
    """Serves /duly from the port that the test gives it. Like nginx by default, it replaces the Host header."""

    class Forwarder(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith("/duly/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            with closing(http.client.HTTPConnection("127.0.0.1", server.upstream)) as upstream:
                upstream.request(self.command, self.path.removeprefix("/duly" if strips else ""), body, headers)
                answer = upstream.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(answer.read())

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("strips", [True, False])
def test_everything_works_under_a_path_prefix(sqlite_world, capsys, strips):
    sqlite_world.save(a={})
    with proxy(strips) as outer, client_of(origin := f"http://127.0.0.1:{outer.server_port}") as browser:
        browser.headers["Origin"] = origin
        with web_server(service_of(sqlite_world, public_url=f"{origin}/duly/")) as base:
            outer.upstream = urlsplit(base).port
            turned_away = urlsplit(browser.get("/duly/runs?state=failed").headers["Location"])
            assert (turned_away.path, parse_qs(turned_away.query)) == (
                "/duly/login",
                {"next": ["/duly/runs?state=failed"]},
            )

            (code,) = re.findall(rf"{origin}/duly/setup\?code=(\S+)", capsys.readouterr().out)
            browser.post("/duly/setup", json={"code": code, "name": "ada", "password": PASSWORD}).raise_for_status()
            page = browser.get("/duly/runs").raise_for_status().text
            links = set(re.findall(r'(?:href|src)="(/[^"]*)"', page))
            assert any("/static/" in link for link in links)
            assert {link: status for link in links if (status := browser.get(link).status_code) >= 400} == {}

            csrf = {"X-CSRF-Token": re.search(r"[0-9a-f]{16}\.[0-9a-f]{64}", page)[0]}
            started = browser.post("/duly/api/v1/tasks/a/runs", headers=csrf)
            assert browser.get(started.headers["Location"]).json()["started_by"] == "ada"
            assert browser.get("/duly/api/v1/openapi.json").json()["servers"] == [{"url": "/duly"}]


def test_health_names_a_failing_loop_but_not_its_error(sqlite_world):
    health = {"ping": "the monitor is away"}
    visitor = Site(sqlite_world, lambda: health).stranger()
    assert visitor.get("/healthz").json() == {"status": "ok", "unwell": []}
    health["scheduler"] = "cannot reach db.internal"
    answer = visitor.get("/healthz")
    assert (answer.status_code, answer.json()) == (503, {"status": "unwell", "unwell": ["scheduler"]})


def test_a_damaged_store_gives_503_and_its_place_stays_in_the_log(sqlite_world, tmp_path, caplog):
    (tmp_path / "damaged.db").write_bytes(b"no database" * 1000)
    sqlite_world.store = Store(f"sqlite:///{tmp_path}/damaged.db")
    visitor = Site(sqlite_world, own=True).stranger()
    assert visitor.get("/healthz").json()["unwell"] == ["database"]
    answer = visitor.get("/api/v1/tasks", headers={"Authorization": "Bearer any"})
    assert refusal(answer) == (503, "store_unavailable")
    assert "damaged.db" in caplog.text and "damaged.db" not in answer.text


def test_health_answers_while_the_database_hangs(monkeypatch):
    monkeypatch.setattr(health, "PROBE_TIMEOUT", 0.3)
    store = Store("sqlite://")
    with web_server(Service(store, Settings(port=0))) as base, client_of(base) as client:
        with store.write(), ThreadPoolExecutor(5) as pool:  # a store in memory has one connection, and we hold it
            answers = list(pool.map(client.get, ["/healthz"] * 5))
            assert [(each.status_code, each.json()["unwell"]) for each in answers] == [(503, ["database"])] * 5
            assert [thread.name for thread in threading.enumerate()].count("duly-health") == 1
        assert client.get("/healthz").status_code == 200
