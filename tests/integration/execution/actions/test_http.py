import json
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from duly.execution.actions.errors import ActionFailed
from duly.timing.instants import DAY, SECOND


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        status, headers, body = self.server.answers.get(self.path, (200, {}, [b"ok"]))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in body:
                self.wfile.write(chunk)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def serve(**answers):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answers = {f"/{path}": answer for path, answer in answers.items()}
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def test_values_reach_the_url_only_encoded(act, serve):
    server = serve()
    options = {"url": server.url + "/{name}/{due_at:%Y/%m}?a=1", "params": {"from": "{window_start}"}}
    result = act("http", options, params={"name": "a/b?c&d #é"}, window=("2027-01-05T08:00Z", "2027-01-05T09:00Z"))
    assert result == {"status": 200, "body": "ok"}
    assert server.requests[0].path == "/a%2Fb%3Fc%26d%20%23%C3%A9/2027/01?a=1&from=2027-01-05T08%3A00%3A00%2B00%3A00"


def test_json_goes_out_and_comes_back(act, serve):
    server = serve(a=(201, {"Content-Type": "application/json"}, [b'{"id": 7}']))
    body = {"n": "{n}", "text": 'to "{item.name}" {unknown}'}
    options = {"url": server.url + "/a", "method": "post", "json": body, "headers": {"X-Run": "{run_id}"}}
    assert act("http", options, params={"n": 3}, item={"name": "\\"}) == {"status": 201, "body": {"id": 7}}
    assert json.loads(server.requests[0].body) == {"n": 3, "text": 'to "\\" {unknown}'}
    assert server.requests[0].headers["X-Run"] == "1"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [("/", "a\r\nB: c", "line break"), ("/a/{v}/b", "..", "another path"), ("/{w}", "", "has no value")],
)
def test_a_value_that_would_change_the_request_is_refused(act, serve, path, value, message):
    server = serve()
    with pytest.raises(ActionFailed, match=message):
        act("http", {"url": server.url + path, "headers": {"A": "{v}"}}, params={"v": value})
    assert server.requests == []


def test_only_accepted_statuses_succeed(act, serve):
    url = serve(a=(404, {}, [b"no such report"])).url + "/a"
    with pytest.raises(ActionFailed, match="answered 404 Not Found: no such report"):
        act("http", {"url": url})
    assert act("http", {"url": url, "accept": ["2XX", 404]})["status"] == 404


@pytest.mark.parametrize(
    ("header", "wait"), [("120", 120 * SECOND), ("9" * 30, DAY), (formatdate(0, usegmt=True), 0), ("soon", None)]
)
def test_retry_after_is_passed_on(act, serve, header, wait):
    with pytest.raises(ActionFailed) as failure:
        act("http", {"url": serve(a=(429, {"Retry-After": header}, [])).url + "/a"})
    assert failure.value.retry_after == wait


def test_an_answer_without_end_is_cut_by_size_or_by_time(act, serve):
    server = serve(
        flood=(200, {}, iter(lambda: b"x" * 4096, 0)), drip=(200, {}, iter(lambda: time.sleep(0.01) or b"x", 0))
    )
    with pytest.raises(ActionFailed, match="larger than 100,000 bytes"):
        act("http", {"url": server.url + "/flood", "max_size": "100KB"})
    with pytest.raises(ActionFailed, match="took longer than") as failure:
        act("http", {"url": server.url + "/drip", "timeout": 0.3})
    assert failure.value.reason == "timeout"


def test_headers_follow_a_redirect_only_within_the_site(act, serve):
    other = serve()
    server = serve(a=(302, {"Location": "/b"}, []), b=(302, {"Location": other.url}, []))
    assert act("http", {"url": server.url + "/a", "headers": {"X-Key": "k"}})["body"] == "ok"
    assert [request.headers["X-Key"] for request in server.requests + other.requests] == ["k", "k", None]


def test_a_redirect_never_turns_a_post_into_a_get(act, serve):
    server = serve(
        a=(301, {"Location": "/b"}, []), kept=(307, {"Location": "/b"}, []), loop=(302, {"Location": "/loop"}, [])
    )
    with pytest.raises(ActionFailed, match=r"301 .* points to .*/b"):
        act("http", {"url": server.url + "/a", "method": "POST"})
    act("http", {"url": server.url + "/kept", "method": "POST", "body": "{text}"})
    assert (server.requests[-1].path, server.requests[-1].body) == ("/b", b"{text}")
    with pytest.raises(ActionFailed, match="more than 10 redirects"):
        act("http", {"url": server.url + "/loop"})


def test_a_preview_sends_nothing(act, serve):
    server = serve()
    assert act("http", {"url": server.url + "/{run_id}"}, "preview") == [f"send GET {server.url}/1"]
    assert server.requests == []
