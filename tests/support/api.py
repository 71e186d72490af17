"""The web application on a world's store, and clients that call it in-process."""

from itertools import count

import anyio
import httpx

from duly.service.facade import Service
from duly.web.application import create_app
from duly.web.auth import sign_csrf

PASSWORD = "correct horse"
_numbers = count(1)


class InProcess(httpx.BaseTransport):
    def __init__(self, app, address):
        self.transport = httpx.ASGITransport(app, client=(address, 50000))

    def handle_request(self, request):
        async def exchange():
            response = await self.transport.handle_async_request(request)
            content = b"".join([part async for part in response.aiter_raw()])
            return httpx.Response(response.status_code, headers=response.headers, content=content)

        request.read()
        return anyio.run(exchange)


class Site:
    """The web application on a world's store.

    Preparing the routes is slow, so plain sites share one application. `own` is for a second node, or /healthz.
    """

    _shared = None

    def __init__(self, world, health=dict, *, own=False, **settings):
        self.world = world
        changed = type(world.settings).model_validate({**world.settings.to_data(), **settings})
        service = Service(world.store, changed)
        if own or settings or health is not dict:
            self.app = create_app(service, health)
        else:
            self.app = Site._shared = Site._shared or create_app(service)
            self.app.state.service = service

    def stranger(self, address="192.0.2.1"):
        """An anonymous client. Nothing leaves the process: the address is only passed to the application."""
        return httpx.Client(base_url="http://localhost", transport=InProcess(self.app, address))

    def client(self, role="admin", projects=None, tasks=None):
        token = self.world.create_token(f"{role}-{next(_numbers)}", role=role, projects=projects, tasks=tasks)
        client = self.stranger()
        client.headers["Authorization"] = f"Bearer {token.secret}"
        return client

    def browser(self, name, password=PASSWORD):
        """A client that is signed in, and sends the CSRF token as the console does."""
        client = self.stranger()
        assert client.post("/login", json={"name": name, "password": password}).status_code == 200
        client.headers["X-CSRF-Token"] = sign_csrf(client.cookies["duly_session"], "salt")
        return client


def refusal(response):
    """The HTTP status and the code of an error response."""
    error = response.json()["error"]
    assert error.keys() == {"code", "message", "problems"} and error["message"]
    return response.status_code, error["code"]
