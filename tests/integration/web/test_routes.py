"""Every route, pages too, as every kind of caller."""

from contextlib import closing

import pytest
from fastapi import routing

from duly.model.permissions import ACCESS_ROLES
from tests.support.api import PASSWORD, Site
from tests.support.api_routes import HUSH, ROUTES, filled, furnished, rewindable
from tests.support.world import World

RANKS = ("stranger", *ACCESS_ROLES, "nobody")


class Visits:
    """Each request meets the store as it was furnished."""

    def __init__(self, world, names):
        self.site, self.names = Site(world, own=True), names
        self.headers = {"stranger": {}}
        limits = {"limited": {"projects": ["mine"]}, "by-task": {"tasks": ["open", "spare", "far", "asks"]}}
        for name in (*ACCESS_ROLES, *limits):
            world.create_user(name, PASSWORD, role="admin" if name in limits else name, **limits.get(name, {}))
            browser = self.site.browser(name)
            cookie = f"duly_session={browser.cookies['duly_session']}"
            self.headers[name] = {"Cookie": cookie, "X-CSRF-Token": browser.headers["X-CSRF-Token"]}

    def __call__(self, who, key, **names):
        (method, template), route = key.split(), ROUTES[key]
        path = filled(template + route.file, {**self.names, **(route.names or {}), **names})
        try:
            client = self.site.stranger()
            return client.request(method, path, params=route.query, json=route.body, headers=self.headers[who])
        finally:
            if method != "GET":
                self.rewind()


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    with closing(World(f"sqlite:///{tmp_path_factory.mktemp('routes')}/store.db")) as world, furnished(world) as names:
        visits = Visits(world, names)
        with rewindable(world) as visits.rewind:
            yield visits


def test_no_route_is_unknown(visit):
    flatten = getattr(routing, "iter_route_contexts", iter)  # older versions of FastAPI keep one flat list
    contexts = list(flatten(visit.site.app.routes))
    served = {f"{method} {each.path}" for each in contexts for method in getattr(each, "methods", None) or ["GET"]}
    with_own_secret = {key for key in served if " /hooks/" in key or " /ping/" in key}  # see tests/integration/triggers
    assert served - with_own_secret == ROUTES.keys()


@pytest.mark.slow
@pytest.mark.parametrize("key", ROUTES)
def test_a_route_serves_its_role_and_those_above(visit, key):
    for_programs = " /api/" in key or key == "GET /metrics"
    least = ROUTES[key].role
    for who in RANKS[:-1]:
        answer = visit(who, key)
        leads_to_login = answer.headers.get("Location", "").startswith("/login?next=")
        if RANKS.index(who) >= RANKS.index(least):
            assert answer.status_code < 400 and not leads_to_login, (who, answer.text[:500])
        elif who == "stranger" and least != "nobody":
            assert answer.status_code == 401 if for_programs else leads_to_login
        else:
            assert answer.status_code == 403, (who, answer.text[:500])


@pytest.mark.parametrize("key", [key for key, route in ROUTES.items() if route.role in ACCESS_ROLES])
def test_a_route_shows_and_touches_only_the_callers_projects(visit, key):
    answer = visit("limited", key)
    assert answer.status_code in (403, 404) if ROUTES[key].shared else answer.status_code < 400, answer.text[:500]
    assert HUSH not in answer.text
    if "/tasks/{" in key or "/runs/{" in key:
        assert visit("limited", key, tasks=f"{HUSH}-task", runs=2).status_code == 404


@pytest.mark.parametrize("key", [key for key, route in ROUTES.items() if route.role in ACCESS_ROLES])
def test_a_route_shows_and_touches_only_the_callers_tasks(visit, key):
    answer = visit("by-task", key)
    assert HUSH not in answer.text and answer.status_code < 500
    if "/tasks/{" in key or "/runs/{" in key:
        assert answer.status_code == (403 if key.endswith("/clone") else visit("limited", key).status_code), answer.text
        assert visit("by-task", key, tasks=f"{HUSH}-task", runs=2).status_code == 404


@pytest.mark.parametrize("path", ["tasks", "facets", "runs", "logs", "alerts", "export/runs", "locks", "pauses"])
def test_naming_all_tasks_of_a_project_shows_as_much_as_naming_the_project(visit, path):
    assert visit("by-task", f"GET /api/v1/{path}").text == visit("limited", f"GET /api/v1/{path}").text


@pytest.mark.parametrize(
    "path",
    ["tasks", "facets", "runs", "logs", "alerts", "export", "export/runs", "audit", "locks", "forecast", "tokens"],
)
def test_what_is_hidden_from_a_limited_caller_is_there_to_be_seen(visit, path):
    assert HUSH in visit("admin", f"GET /api/v1/{path}").text
    assert HUSH in visit("admin", "GET /metrics").text
