"""A mail server, a web server and a syslog socket that tests start for themselves, on the loopback address."""

import asyncio
import email
import email.policy
import json
import socket
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from aiosmtpd.smtp import SMTP


class MailServer:
    """`options` are those of aiosmtpd's server. With `tls`, a connection is encrypted from its start."""

    def __init__(self, tls=None, **options):
        self.mails = []
        self.recipients = []
        self.refusal = None
        self.unknown = set()
        self._loop = asyncio.new_event_loop()
        serving = self._loop.create_server(
            lambda: SMTP(self, hostname="test", loop=self._loop, **options), "127.0.0.1", 0, ssl=tls
        )
        self._server = self._loop.run_until_complete(serving)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"mailto://127.0.0.1:{self.port}?from=duly@example.com&to=ops@example.com"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.refusal:
            return self.refusal
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients += envelope.rcpt_tos
        return "250 OK"

    @property
    def subjects(self):
        return [mail["Subject"].removeprefix("[Duly] ") for mail in self.mails]

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.close()


class WebServer:
    """Answers with `status`, except at /moved. With `dripping` it never ends its headers."""

    def __init__(self, tls=None):
        self.requests = []
        self.status = 200
        self.dripping = False
        self.closing = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                outer.requests.append((self.command, self.path, json.loads(body) if body else None))
                self.send_response(302 if self.path == "/moved" else outer.status)
                self.send_header("Location", "/here")
                while outer.dripping and not outer.closing.wait(0.5):
                    self.flush_headers()
                    self.wfile.write(b"X")
                self.end_headers()
                if outer.status >= 400:
                    self.wfile.write(f"nothing at {self.path}".encode())

            do_POST = do_GET

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.handle_error = lambda *arguments: None
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class Syslog:
    def __init__(self, udp=False):
        self._folder = tempfile.TemporaryDirectory()  # pytest's own paths are too long for a socket
        self._socket = socket.socket(socket.AF_INET if udp else socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0) if udp else str(Path(self._folder.name, "log")))
        name = self._socket.getsockname()
        self.address = f"127.0.0.1:{name[1]}" if udp else name
        self._socket.setblocking(False)
        self._entries = []

    @property
    def entries(self):
        try:
            while True:
                self._entries.append(self._socket.recv(65536).decode().rstrip("\0"))
        except BlockingIOError:
            return self._entries

    def close(self):
        self._socket.close()
        self._folder.cleanup()
