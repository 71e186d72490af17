"""The web role of a node: a server in a thread of its own."""

import asyncio
import errno
import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

import uvicorn

from duly.errors import DulyError
from duly.model.settings import Settings
from duly.service.auth.authenticate import Authenticator
from duly.service.facade import Service
from duly.web.application import create_app
from duly.web.auth import prefix_of

log = logging.getLogger(__name__)
_SHUTDOWN_TIMEOUT = 3
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


class _Server(uvicorn.Server):
    """Wakes once a second, for the Date header, where uvicorn would check ten times whether it is to stop."""

    _wake: Callable[[], object] = staticmethod(lambda: None)

    async def main_loop(self) -> None:
        stopping = asyncio.Event()
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, stopping.set)
        while not await self.on_tick(0):
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), 1)

    def stop(self) -> None:
        self.should_exit = True
        with suppress(RuntimeError):  # its event loop has closed
            self._wake()


def web_server(service: Service, loop_errors: Callable[[], Mapping[str, str]] = dict) -> AbstractContextManager[str]:
    """Build the application, which takes a second. The returned context manager serves it and yields its address."""
    config = uvicorn.Config(
        create_app(service, loop_errors),
        log_config=None,
        access_log=False,  # it would hold the setup code
        proxy_headers=False,  # the application does this, for the proxies in our settings
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT,
    )
    return _serving(_Server(config), service)


@contextmanager
def _serving(server: _Server, service: Service) -> Iterator[str]:
    settings = service.settings
    with _listen(settings) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], name="duly-web", daemon=True)
        host = _LOOPBACK_FOR.get(settings.host, settings.host)
        base = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{prefix_of(settings)}"
        thread.start()
        try:
            while not server.started:
                thread.join(0.005)
                if not thread.is_alive():
                    raise DulyError("The web server did not start. The lines above give the cause.")
            _announce(service, base)
            yield base
        finally:
            server.stop()
            thread.join(_SHUTDOWN_TIMEOUT + 1)


def _announce(service: Service, base: str) -> None:
    public = (service.settings.public_url or base).rstrip("/")
    log.info("The console is at %s", base if public == base else f"{public} (here {base})")
    if code := Authenticator(service).new_setup_code():
        link = f"{public}/setup?code={code}"
        print(f"There is no user yet. Create the first admin with this one-time link:\n  {link}", flush=True)


def _listen(settings: Settings) -> socket.socket:
    try:
        return _bind(settings.host, settings.port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise DulyError(
                f"The console cannot listen on {settings.host}, port {settings.port}: {error.strerror or error}. "
                "Choose another --host or --port."
            ) from None
    if "port" in settings.model_fields_set:
        raise DulyError(
            f"The port {settings.port} on {settings.host} is taken. Choose another with --port, "
            "or leave the console out with --roles scheduler,worker."
        )
    listener = _bind(settings.host, 0)
    message = "The port %d is taken, perhaps by another node, so this console uses %d. --port chooses one."
    log.warning(message, settings.port, listener.getsockname()[1])
    return listener


def _bind(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit this. asyncio would not set it for them, and each answer would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
