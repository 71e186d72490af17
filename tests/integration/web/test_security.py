from concurrent.futures import ThreadPoolExecutor

import pytest

from duly.service.auth import authenticate as gate
from duly.web.middleware import MAX_BODY, MAX_DOCUMENT
from tests.support.api import PASSWORD, Site, refusal

JSON = {"Content-Type": "application/json"}


def login(client, name="ada", password="a guess", **headers):
    return client.post("/login", json={"name": name, "password": password}, headers=headers)


def test_a_cookie_changes_nothing_without_its_own_csrf_token(sqlite_world):
    sqlite_world.save(a={})
    sqlite_world.create_user("ada", PASSWORD, role="admin")
    site = Site(sqlite_world)
    ada, other_session = site.browser("ada"), site.browser("ada")
    own = ada.headers.pop("X-CSRF-Token")
    for token in (None, "", "salt.", "é".encode(), other_session.headers["X-CSRF-Token"]):
        headers = {} if token is None else {"X-CSRF-Token": token}
        assert refusal(ada.post("/api/v1/tasks/a/runs", headers=headers)) == (403, "cross_site")
    assert sqlite_world.runs() == []
    assert ada.post("/api/v1/tasks/a/runs", headers={"X-CSRF-Token": own}).status_code == 201


@pytest.mark.parametrize("path", ["/login", "/logout", "/setup"])
def test_another_site_cannot_sign_a_browser_in_or_out(sqlite_world, path):
    visitor = Site(sqlite_world).stranger()
    for headers in (
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert refusal(visitor.post(path, json={}, headers=headers)) == (403, "cross_site")
    assert visitor.post(path, json={}, headers={"Origin": "http://localhost"}).status_code in (200, 422)


def test_the_cookie_is_hidden_from_scripts_and_kept_to_https_and_the_prefix(sqlite_world):
    sqlite_world.create_user("ada", PASSWORD)
    visitor = Site(sqlite_world, public_url="https://ops.example/duly").stranger()
    parts = set(login(visitor, password=PASSWORD).headers["Set-Cookie"].split("; "))
    assert parts >= {"HttpOnly", "Secure", "SameSite=lax", "Path=/duly"}


def test_a_proxys_own_basic_login_does_not_hide_the_session(sqlite_world):
    sqlite_world.create_user("ada", PASSWORD)
    ada = Site(sqlite_world).browser("ada")
    assert ada.get("/api/v1/me", auth=("proxy", "word")).status_code == 200
    assert ada.get("/api/v1/me", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_only_our_own_host_names_are_answered(sqlite_world):
    site = Site(sqlite_world, public_url="https://ops.example/duly", allowed_hosts="Duly.internal:8470, *.corp.example")
    client = site.client()
    for host in ("localhost:1", "[::1]:8470", "192.0.2.7", "OPS.example", "duly.internal", "a.corp.example."):
        assert client.get("/api/v1/me", headers={"Host": host}).status_code == 200, host
    for host in ("elsewhere.example", "localhost.elsewhere.example", "notcorp.example", "", "["):
        for path in ("/api/v1/me", "/login", "/healthz"):
            assert refusal(client.get(path, headers={"Host": host})) == (400, "unknown_host")


def test_guesses_at_one_name_are_counted_across_nodes_and_addresses(world):
    world.create_user("ada", PASSWORD)
    nodes = [Site(world), Site(world, own=True)]

    def guess(number):
        return login(nodes[number % 2].stranger(f"192.0.2.{number}"), ["ada", " ADA"][number % 2]).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(guess, range(8))) == [401] * 5 + [429] * 3
    right = login(nodes[0].stranger(), password=PASSWORD)
    assert (refusal(right), right.headers["Retry-After"]) == ((429, "throttled"), "300")
    world.after("5m")
    assert login(nodes[0].stranger(), password=PASSWORD).status_code == 200


def test_guesses_from_one_address_are_counted_and_a_right_one_does_not_clear_them(sqlite_world, monkeypatch):
    monkeypatch.setattr(gate, "TRIES_BY_ADDRESS", 2)
    sqlite_world.create_user("ada", PASSWORD)
    site = Site(sqlite_world)
    unknown = login(site.stranger("2001:db8::1"), "nobody")
    assert login(site.stranger("2001:db8::2"), password=PASSWORD).status_code == 200
    assert login(site.stranger("2001:db8::3")).json() == unknown.json()
    assert login(site.stranger("2001:db8::4"), "another").status_code == 429
    assert login(site.stranger("2001:db8:1::1"), password=PASSWORD).status_code == 200


def test_a_forwarded_address_is_believed_only_from_a_trusted_proxy(sqlite_world):
    sqlite_world.create_user("ada", PASSWORD)
    site = Site(sqlite_world, trusted_proxies="198.51.100.0/24")
    for peer in ("198.51.100.1", "192.0.2.1"):
        login(site.stranger(peer), password=PASSWORD, **{"X-Forwarded-For": "203.0.113.1, 203.0.113.2"})
    assert [entry.detail for entry in sqlite_world.audit(limit=2)] == ["from 192.0.2.1", "from 203.0.113.2"]


def test_a_large_request_is_refused_whether_or_not_it_declares_its_length(sqlite_world):
    site = Site(sqlite_world)
    admin, large = site.client(), b'{"all": true}' + b" " * MAX_BODY
    assert refusal(admin.post("/api/v1/pause", content=large, headers=JSON)) == (413, "too_large")
    assert refusal(admin.post("/api/v1/pause", content=iter([large]), headers=JSON)) == (413, "too_large")
    assert refusal(login(site.stranger(), password="x" * 20_000)) == (413, "too_large")
    document = "tasks: {a: {command: 'true'}}\n#"
    assert admin.post("/api/v1/apply", json={"text": document + "x" * MAX_BODY}).status_code == 200
    assert admin.post("/api/v1/apply", json={"text": document + "x" * MAX_DOCUMENT}).status_code == 413


def test_an_anonymous_caller_learns_nothing_from_bad_requests(sqlite_world):
    visitor = Site(sqlite_world).stranger()
    for response in (
        visitor.get("/api/v1/no-such-route"),
        visitor.put("/api/v1/tasks"),
        visitor.post("/api/v1/apply", content=b"{", headers=JSON),
    ):
        assert (refusal(response), response.headers["WWW-Authenticate"]) == ((401, "not_signed_in"), "Bearer")


def test_every_kind_of_response_carries_the_protective_headers(sqlite_world):
    site = Site(sqlite_world, own=True)
    visitor, admin = site.stranger(), site.client()
    described = admin.get("/api/v1/openapi.json")
    assert described.headers["Content-Encoding"] == "gzip"
    for response in (described, *map(visitor.get, ["/", "/setup?code=x", "/healthz", "/api/v1/me", "/nothing"])):
        policy = dict(part.split(" ", 1) for part in response.headers["Content-Security-Policy"].split("; "))
        assert (policy["default-src"], policy["script-src"], policy["frame-ancestors"]) == (
            "'none'",
            "'self'",
            "'none'",
        )
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["Cache-Control"] == "no-store"


def test_an_error_of_ours_goes_to_the_log_and_not_to_the_caller(sqlite_world, caplog):
    def broken():
        raise RuntimeError("a detail")

    response = Site(sqlite_world, broken).client().get("/metrics")
    assert refusal(response) == (500, "internal_error")
    assert "a detail" in caplog.text and "a detail" not in response.text
