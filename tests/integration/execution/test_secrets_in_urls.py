"""Secrets inside URLs: real servers get the right password, and logs get no token."""

from contextlib import closing
from functools import partial
from urllib.parse import quote

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from duly.model.secrets import Secrets
from tests.support import receivers
from tests.support.rig import Rig

PASSWORDS = ["p@ss#1", "a/b+c", "100%41b", "50% off?", "a:b&c=[d]", "grüß", "%2541"]


def ways_to_write(password):
    """Pairs of a reference and its value."""
    ways = [("${env:PW|urlencode}", password), ("${env:PW}", quote(password, safe=""))]
    return ways if "41" in password else [*ways, ("${env:PW}", password)]


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig")) as rig:
        yield rig


@pytest.fixture
def log_in(postgres, shared_rig, monkeypatch):
    """Run a query as a role that needs a password."""
    rules = postgres.data / "pg_hba.conf"
    before = rules.read_text()
    rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + before)
    postgres.execute("select pg_reload_conf()")
    postgres.execute("create role guarded login")

    def log_in(password, reference, value, named=True):
        postgres.execute(f"alter role guarded password '{password}'")
        monkeypatch.setenv("PW", value)
        url = shared_rig.connections["db"] = postgres.url().replace("duly@", f"guarded:{reference}@")
        return shared_rig.run(sql={"connection": "db" if named else url, "run": "select 1 as one"})

    yield log_in
    postgres.execute("drop role guarded")
    rules.write_text(before)


@pytest.mark.parametrize("password", PASSWORDS)
def test_any_password_opens_a_database(log_in, password):
    for reference, value in ways_to_write(password):
        for named in (True, False):
            assert log_in(password, reference, value, named).ending == ("succeeded", None)


@pytest.mark.parametrize(
    ("password", "reference", "value", "ending"),
    [
        ("100%41b", "${env:PW}", "100%41b", "If it holds the plain password, write ${env:PW|urlencode}"),
        ("p@ss", "${env:PW|urlencode}", "p%40ss", "is percent-encoded already, write ${env:PW}"),
        ("right", "${env:PW}", "wr@ng", 'failed for user "guarded"'),
    ],
)
def test_a_failed_login_names_the_other_reading_if_there_is_one(log_in, password, reference, value, ending):
    message = log_in(password, reference, value).outcome.message
    assert message.endswith(ending)
    assert value not in message


@pytest.fixture
def send_mail(sqlite_world, monkeypatch):
    accepted = []

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=(login.login.decode(), login.password.decode()) in accepted, handled=False)

    guarded = partial(SMTP, authenticator=check, auth_required=True, auth_require_tls=False)
    monkeypatch.setattr(receivers, "SMTP", guarded)
    with closing(receivers.MailServer()) as server:

        def send_mail(password, reference, value):
            accepted[:] = [("duly", password)]
            monkeypatch.setenv("PW", value)
            sqlite_world.save({"channels": {"ops": {"mail": server.url.replace("//", f"//duly:{reference}@")}}})
            return sqlite_world.test_channel("ops")

        yield send_mail


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
@pytest.mark.parametrize("password", [each for each in PASSWORDS if each.isascii()])
def test_any_password_opens_a_mail_server(send_mail, password):
    for reference, value in ways_to_write(password):
        assert (result := send_mail(password, reference, value)).ok, (reference, result)


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
def test_a_refused_mail_login_names_the_filter(send_mail):
    result = send_mail("100%41b", "${env:PW}", "100%41b")
    assert not result.ok
    assert "write ${env:PW|urlencode}" in str(result)


@pytest.mark.parametrize("status", [200, 404])
@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("${env:HOOK}", "http://HOST/hooks/T0kenT0ken?wait=true"),
        ("${env:HOOK}", "HTTP://me:pw@HOST/a/../ü T0kenT0ken#part"),
        ("${env:HOOK}", "http://HOST/hook?a=b c&key=T0kenT0ken"),
        ("${env:HOOK}", "http://HOST/{run_id}/bot1:T0kenT0ken/send\n"),
        ("${env:HOOK}/more?x=1", "http://HOST/" + "x" * 280 + "/T0kenT0ken"),
        ("http://HOST/${env:HOOK}", "hooks/T0kenT0ken?wait=true"),
        ("http://HOST/${env:HOOK}", "é:T0kenT0ken @x"),
        ("http://HOST/?key=${env:HOOK|urlencode}", "T0kenT0ken/+="),
    ],
)
def test_no_token_of_a_url_is_logged(shared_rig, web, monkeypatch, url, secret, status):
    web.status = status
    monkeypatch.setenv("HOOK", secret.replace("HOST", web.address))
    run = shared_rig.run(http={"url": url.replace("HOST", web.address), "params": {"n": "1"}})
    assert "T0kenT0ken" in web.requests[0][1]
    said = f"{run.texts} {run.outcome}"
    assert f"answered {status}" in said
    assert "T0k" not in said


@pytest.mark.parametrize(
    ("url", "secret", "quoted"),
    [
        ("https://${env:HOOK}", "example.com/in/abcdef?x=1", "/in/abcdef"),
        ("${env:HOOK}", "https://example.com/old/XkQpZrWm?x=1", "XkQpZrWm"),
        ("https://Aladdin:${env:HOOK}@example.com", "open sesame", "QWxhZGRpbjpvcGVuIHNlc2FtZQ=="),  # RFC 7617
    ],
)
def test_what_a_server_may_quote_of_a_request_is_masked(monkeypatch, url, secret, quoted):
    monkeypatch.setenv("HOOK", secret)
    secrets = Secrets()
    secrets.resolve_url(url)
    assert secrets.mask(f"refused: {quoted}") == "refused: ***"


def test_the_ordinary_words_of_a_secret_url_stay_readable(monkeypatch):
    monkeypatch.setenv("HOOK", "https://api2.example.com/services/abc123?format=json")
    secrets = Secrets()
    secrets.resolve("${env:HOOK}")
    assert (
        secrets.mask("api2.example.com: no services as json for abc123")
        == "api2.example.com: no services as json for ***"
    )
