"""The `http` action against a real TLS server, whose certificate is its own authority."""

import os
import shutil
import ssl
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer

import pytest

from duly.execution.actions.errors import ActionFailed
from tests.integration.execution.actions.test_http import Handler
from tests.support.certificates import certificate, server_context


@pytest.fixture
def url(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    context = server_context(tmp_path / "ours")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.answers, server.requests = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"https://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_an_unknown_authority_is_refused_until_ca_file_names_it(act, url):
    with pytest.raises(ActionFailed, match=r"certificate is not accepted: self.signed certificate.*'ca_file'"):
        act("http", url)
    assert act("http", {"url": url, "ca_file": "ours/ca.pem"}) == {"status": 200, "body": "ok"}


def test_the_name_in_the_certificate_is_checked(act, url):
    with pytest.raises(ActionFailed, match="Hostname mismatch"):
        act("http", {"url": url.replace("127.0.0.1", "localhost"), "ca_file": "ours/ca.pem"})


def test_ca_file_takes_the_place_of_the_usual_store(act, url, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours/ca.pem"))
    assert act("http", url)["status"] == 200
    with pytest.raises(ActionFailed, match="not accepted"):
        act("http", {"url": url, "ca_file": str(certificate(tmp_path / "theirs"))})


@pytest.mark.parametrize(("name", "why"), [("absent", "cannot be read: No such"), ("ours/key", "holds no certificate")])
def test_a_bad_ca_file_is_named(act, url, tmp_path, name, why):
    with pytest.raises(ActionFailed, match=f"{tmp_path / name} {why}"):
        act("http", {"url": url, "ca_file": name})


@pytest.mark.slow
def test_the_store_of_the_system_is_trusted(url, tmp_path, pytestconfig):
    """The system's folder of certificates is replaced for one process only, in a mount namespace."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this system offers no mount namespace")
    subprocess.run(["openssl", "rehash", tmp_path / "ours"], check=True, capture_output=True)
    store = os.path.realpath(ssl.get_default_verify_paths().openssl_capath)
    source = f"from tests.support.actions import Runner; print(Runner('.')('http', {url!r})['status'])"
    script = 'mount --bind "$1" "$2" && exec "$3" -c "$4"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", tmp_path / "ours", store, sys.executable, source]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath) == b"200\n"
