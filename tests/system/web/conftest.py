"""A browser, and for each test a console on a world whose clock the test moves."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from duly.service.facade import Service
from duly.web.server import web_server
from tests.support.waiting import need

PASSWORD = "correct horse"
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright is open, no other test can run an event loop in this thread."""
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-sync"])
        yield launched
        launched.close()


@pytest.fixture
def errors():
    """What the browser's console complains of. A test takes out what it has provoked."""
    seen = []
    yield seen
    assert seen == []


@pytest.fixture
def page(browser, errors):
    context = browser.new_context(
        viewport={"width": 1440, "height": 900}, timezone_id="Asia/Tokyo", locale="en-GB", reduced_motion="reduce"
    )
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()


@pytest.fixture
def world(sqlite_world):
    return sqlite_world


@pytest.fixture
def base(world, page):
    """Under a path prefix, so that every test also finds a link that forgets it."""
    world.create_user("ada", PASSWORD, role="admin")
    settings = world.settings.model_copy(update={"port": 0, "public_url": "http://127.0.0.1/duly"})
    with web_server(Service(world.store, settings)) as address:
        yield address
        page.goto("about:blank")  # or it would go on asking a server that has stopped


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
