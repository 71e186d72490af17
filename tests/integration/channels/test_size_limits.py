"""Alerts against local servers that enforce each service's documented limits."""

import json
import re
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import apprise
import pytest
import requests

from duly.channels import delivery, message
from duly.channels.message import AlertDetails
from duly.channels.size_limits import fit
from duly.model.alerts.notify import ChannelSpec
from tests.support.receivers import MailServer

CONSOLE = "https://ops.example.com/duly"
LINK = f"{CONSOLE}/runs/7"
DISCORD = f"discord://{'1' * 18}/{'t' * 64}"
# Each service's URL, and the most characters that it takes in each field.
SERVICES = {
    "discord": (DISCORD, {"content": 2000}),
    "discord with mentions": (f"{DISCORD}?ping=<@{'2' * 18}>", {"content": 2000}),
    "pushover": (f"pover://{'u' * 30}@{'t' * 30}", {"message": 1024, "title": 250}),
    "pushover in html": (f"pover://{'u' * 30}@{'t' * 30}?format=html", {"message": 1024, "title": 250}),
    "pagerduty": (f"pagerduty://{'i' * 32}@{'k' * 20}", {"summary": 1024}),
    "telegram": (f"tgram://123456789:{'t' * 35}/42", {"text": 4096}),
    "twilio": (f"twilio://AC{'a' * 32}:{'b' * 32}@15551230000/15551230001", {"Body": 1600}),
}
TEXTS = {"plain": "x" * 100, "wide": "失敗🔥" * 100, "markup": "<a> & *b* " * 30}


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"])).decode()
        fields = json.loads(raw) if raw.startswith("{") else dict(parse_qsl(raw))
        fields = fields.get("payload", fields)
        fits = all(len(fields[name].encode("utf-16-le")) // 2 <= most for name, most in self.server.limits.items())
        (self.server.taken if fits else self.server.refused).append(fields[next(iter(self.server.limits))])
        self.send_response(200 if fits else self.server.refusal)
        self.end_headers()
        self.wfile.write(b'{"ok": true, "status": 1}')

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(monkeypatch):
    """A server that gets every request in place of the real service."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.taken, server.refused, server.refusal = [], [], 400
        send = requests.Session.send

        def send_here(session, request, **options):
            request.url = f"http://127.0.0.1:{server.server_port}/"
            return send(session, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.Session, "send", send_here)
        monkeypatch.setattr(apprise.URLBase, "throttle", lambda *arguments, **options: None)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def alert(text="x" * 100, cause="The disk is full.", task="backup"):
    log = [f"line {number} {text}" for number in range(1, 21)]
    return AlertDetails("failure", f"{task} failed", task, cause, "06:00", "05:00", "db1", 7, log)


def send(url, sent):
    return delivery.deliver(ChannelSpec(url=url), "url", [sent])


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
@pytest.mark.parametrize("name", SERVICES)
def test_every_message_is_taken_at_the_first_try_with_its_cause_and_link(service, name, text):
    url, service.limits = SERVICES[name]
    long_cause = alert(text, f"The disk is full. {text * 30}")
    for sent in (
        message.for_alert(alert(text), CONSOLE),
        message.for_alert(long_cause._replace(subject=text * 3), CONSOLE),
        message.summary([long_cause] * 200, CONSOLE),
    ):
        assert send(url, sent).ok
        taken = service.taken[-1].replace("\N{NO-BREAK SPACE}", " ")
        assert "The disk" in taken
        assert (LINK if "failure" not in sent.subject else CONSOLE) in taken
    assert send(url, message.trial("ops", "ann", "db1")).ok
    assert service.refused == []


def test_the_newest_log_lines_stay(service):
    url, service.limits = SERVICES["pushover"]
    send(url, message.for_alert(alert(), CONSOLE))
    assert re.findall(r"line (\d+) x{100}\b", service.taken[0]) == ["14", "15", "16", "17", "18", "19", "20"]


def test_a_cut_summary_counts_what_it_leaves_out(service):
    url, service.limits = SERVICES["pagerduty"]
    send(url, message.summary([alert()] * 30, CONSOLE))
    (more,) = re.findall(r"And (\d+) more", service.taken[0])
    assert service.taken[0].count(LINK) + int(more) == 30


def test_a_url_that_asks_for_splitting_gets_the_whole_text(service):
    url, service.limits = SERVICES["pushover"]
    send(f"{url}?overflow=split", message.for_alert(alert(), CONSOLE))
    assert len(re.findall(r"line \d+", "".join(service.taken))) == 20


def test_a_service_that_shows_two_lines_gets_the_cause_and_the_link():
    kodi = apprise.Apprise.instantiate("kodi://127.0.0.1")
    assert fit(message.for_alert(alert(), CONSOLE), kodi) == ("[Duly] backup failed", f"The disk is full. {LINK}")


@pytest.mark.parametrize(("status", "most", "arrives"), [(413, 600, True), (500, 8000, False), (413, 200, False)])
def test_the_test_of_a_webhook_with_its_own_limit_passes_only_if_alerts_do(service, status, most, arrives):
    service.limits, service.refusal = {"message": most}, status
    longest = message.for_alert(alert("x" * 400, "y" * 3000), CONSOLE)
    results = [send("json://127.0.0.1/in", each) for each in (message.trial("ops", "ann", "db1"), longest)]
    assert [(result.ok, "shortened" in result.text) for result in results] == [(arrives, arrives)] * 2


def test_a_mail_server_with_a_size_limit_gets_a_short_mail():
    with closing(MailServer(data_size_limit=1500)) as server:
        assert send(server.url, message.for_alert(alert(), CONSOLE)).ok
    assert LINK in server.mails[0].get_content()
