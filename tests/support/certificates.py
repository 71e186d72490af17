"""Self-signed certificates for the loopback address."""

import ssl
import subprocess

from tests.support.waiting import need_program


def certificate(folder):
    folder.mkdir()
    command = [need_program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={folder.name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", "key", "-out", "ca.pem"], cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


def server_context(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate(folder), folder / "key")
    return context
