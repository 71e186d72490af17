"""The certificate authorities that Duly's HTTP requests trust."""

import os
import ssl
from pathlib import Path

import certifi
import truststore


def client_context(ca_file: Path | None = None) -> ssl.SSLContext:
    """Trust the authorities in `ca_file` alone, or else those of the system."""
    if ca_file:
        return ssl.create_default_context(cafile=ca_file)
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        context.load_verify_locations(certifi.where())  # a slim container has no store of its own
    return context
