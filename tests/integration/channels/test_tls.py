"""Mail and webhooks to real TLS servers, whose certificate is its own authority."""

from contextlib import closing

import pytest
from aiosmtpd.smtp import AuthResult

from duly.channels import delivery, message
from duly.model.alerts.notify import ChannelSpec
from tests.support.certificates import server_context
from tests.support.receivers import MailServer, WebServer

pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")


@pytest.fixture
def context(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    return server_context(tmp_path / "ours")


@pytest.fixture
def trust(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours/ca.pem"))


@pytest.fixture(params=["starttls", "ssl"])
def server(request, context, monkeypatch):
    passwords = []

    def note(server, session, envelope, mechanism, login):
        passwords.append(login.password.decode())
        return AuthResult(success=True)

    starttls = {"tls_context": context, "require_starttls": True}
    options = starttls if request.param == "starttls" else {"tls": context, "auth_require_tls": False}
    monkeypatch.setenv("PW", "secret")
    with closing(MailServer(authenticator=note, auth_required=True, **options)) as server:
        server.url = server.url.replace("mailto://", "mailtos://duly:${env:PW|urlencode}@")
        server.url += "&mode=ssl" * (request.param == "ssl")
        server.passwords = passwords
        yield server


def send(url):
    return delivery.deliver(ChannelSpec(url=url), "url", [message.trial("ops", "ann", "db1")])


def test_ordinary_passwords_reach_a_trusted_mail_server(server, trust, monkeypatch):
    trust()
    passwords = ["p@ss#1", "a/b+c", "100%41b", "a b&c=d?e:f"]
    for password in passwords:
        monkeypatch.setenv("PW", password)
        assert send(server.url).ok
    assert (server.passwords, server.subjects) == (passwords, ["A test of ops"] * 4)


def test_a_password_that_smtplib_cannot_send_is_named_as_the_cause(server, trust, monkeypatch):
    trust()
    monkeypatch.setenv("PW", "pässword")
    result = send(server.url)
    assert (result.ok, "only ASCII" in result.text, "xe4" in result.text) == (False, True, False)


def test_no_password_goes_to_a_mail_server_that_is_not_trusted(server, trust):
    unknown = send(server.url)
    trust()
    misnamed = send(server.url.replace("127.0.0.1", "localhost"))
    assert (unknown.ok, misnamed.ok, server.passwords) == (False, False, [])
    assert "SSL_CERT_FILE" in unknown.text
    assert "Hostname mismatch" in misnamed.text


def test_mailtos_never_falls_back_to_plain_text(smtp):
    result = send(smtp.url.replace("mailto:", "mailtos:"))
    assert (result.ok, smtp.mails) == (False, [])
    assert "STARTTLS" in result.text


def test_a_webhook_trusts_what_the_system_trusts(context, trust):
    with closing(WebServer(context)) as web:
        refused = send(f"jsons://{web.address}/in")
        assert (refused.ok, "SSL_CERT_FILE" in refused.text) == (False, True)
        trust()
        assert send(f"jsons://{web.address}/in").ok
    assert len(web.requests) == 1
