"""A browser, and for each test a console on a world whose clock the test moves."""

import os
import shutil
from contextlib import closing
from functools import partial
from unittest.mock import patch

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from duly.service.facade import Service
from duly.web.application import create_app
from duly.web.server import web_server
from tests.support.waiting import need
from tests.support.world import World

PASSWORD = "correct horse"
SERVED = {"port": 0, "public_url": "http://127.0.0.1/duly"}
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Not for the session: while Playwright is open, no other test can run an event loop in this thread."""
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    expect.set_options(timeout=20_000)
    # Chromium writes to these folders even with a temporary profile.
    variables = os.environ | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(tmp_path_factory.mktemp("xdg")))
    with sync_playwright() as playwright:
        args = [*OFFLINE, "--disable-sync"]
        launched = playwright.chromium.launch(executable_path=chromium, args=args, env=variables)
        yield launched
        launched.close()


@pytest.fixture
def errors():
    """What the browser's console complains of. A test takes out what it has provoked."""
    seen = []
    yield seen
    assert seen == []


@pytest.fixture(scope="module")
def context(browser):
    """Shared, so that scripts and styles stay in its cache."""
    with browser.new_context(
        viewport={"width": 1440, "height": 900}, timezone_id="Asia/Tokyo", locale="en-GB", reduced_motion="reduce"
    ) as context:
        yield context


@pytest.fixture
def page(context, errors):
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    context.clear_cookies()


@pytest.fixture
def world(request, store_kind):
    with closing(World(request.getfixturevalue(f"{store_kind}_store_url"))) as made:
        yield made


@pytest.fixture
def store_kind():
    """A test that is parametrized with this name runs on PostgreSQL too."""
    return "sqlite"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Building the application is slow, so each test only puts its own store behind this one.

    It serves under a path prefix, so that every test also finds a link that forgets it.
    """
    with closing(World(f"sqlite:///{tmp_path_factory.mktemp('server')}/store.db", **SERVED)) as first:
        service = Service(first.store, first.settings)
        app = create_app(service)
        # Unlike a browser, Playwright's own HTTP client fails if the server closes an idle connection as it reuses it.
        config = partial(uvicorn.Config, timeout_keep_alive=3600)
        with (
            patch("duly.web.server.create_app", return_value=app),
            patch("uvicorn.Config", config),
            web_server(service) as address,
        ):
            yield app, address


@pytest.fixture
def base(server, world, page):
    app, address = server
    world.create_user("ada", PASSWORD, role="admin")
    app.state.service = Service(world.store, world.settings.model_copy(update=SERVED))
    yield address
    if page.url.startswith(address):
        page.evaluate("localStorage.clear()")
    page.close()  # or it would go on asking for a store that is closed


@pytest.fixture
def visit(base, page):
    """Opens a page, signed in."""

    def visit(path, user=None):
        if user or not page.context.cookies():
            assert page.request.post(f"{base}/login", data={"name": user or "ada", "password": PASSWORD}).ok
        response = page.goto(base + path)
        assert response.ok, path
        return page

    return visit
