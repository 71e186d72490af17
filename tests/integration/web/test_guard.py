"""`If-Match` and `Idempotency-Key`, on any request that changes something."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from duly.store.tables.auth import idempotency_keys
from tests.support.api import PASSWORD, Site, refusal

LOCK = {"kind": "lock", "name": "db", "replaces": "db", "yaml": ""}


@pytest.fixture
def client(world):
    world.save({"locks": {"db": {}}}, job={"schedule": "every 1h"})
    return Site(world, own=True).client()


def version(client, kind, name):
    return {"If-Match": '"{}"'.format(client.get(f"/api/v1/versions/{kind}/{name}").json()["version"])}


def at_once(*requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda request: request(), requests))


def test_a_change_from_an_old_version_is_refused_and_does_not_use_up_its_key(world, client):
    seen, key = version(client, "task", "job"), {"Idempotency-Key": "one"}
    world.save(job={"command": "other"})
    assert refusal(client.delete("/api/v1/tasks/job", headers=seen | key)) == (409, "stale")
    assert client.delete("/api/v1/tasks/job", headers=version(client, "task", "job") | key).status_code == 200


def test_of_edits_from_one_version_that_come_at_once_only_one_is_saved(world, client):
    seen = version(client, "lock", "db")

    def setting(capacity):
        body = {**LOCK, "fields": {"capacity": str(capacity)}}
        return lambda: (client.post("/api/v1/editor/definition", json=body, headers=seen).status_code, capacity)

    (status, saved), *others = sorted(at_once(*map(setting, range(2, 6))))
    assert (status, [each for each, _ in others]) == (200, [409] * 3)
    assert world.locks()[0].capacity == saved


def test_repeats_that_come_at_once_make_one_change_and_get_one_answer(world, client):
    headers = version(client, "task", "job") | {"Idempotency-Key": "one"}
    answers = at_once(*[lambda: client.post("/api/v1/tasks/job/clone", json={"name": "twin"}, headers=headers)] * 4)
    assert len({(each.status_code, each.text) for each in answers}) == 1 and answers[0].status_code == 201
    assert [each.action for each in world.audit("twin")].count("clone") == 1


def test_a_key_belongs_to_one_route_and_one_body(client):
    key = {"Idempotency-Key": "deploy-4711"}
    for verb in ("pause", "runs", "resume"):
        assert client.post(f"/api/v1/tasks/job/{verb}", headers=key).headers.get("Idempotent-Replayed") != "true"
    assert refusal(client.post("/api/v1/tasks/job/pause", json={"reason": "x"}, headers=key)) == (409, "key_reused")


def test_no_secret_is_kept_with_a_key(world, client):
    key = {"Idempotency-Key": "one"}
    secret = client.post("/api/v1/tokens", json={"name": "ci"}, headers=key).json()["secret"]
    client.post("/api/v1/users", json={"name": "ann", "password": PASSWORD}, headers=key)
    with world.store.read() as tx:
        kept = str(tx.execute(idempotency_keys.select()).all())
    assert '"ann"' in kept and secret not in kept and PASSWORD not in kept


def test_what_is_no_version_is_named(client):
    assert refusal(client.post("/api/v1/tasks/job/pause", headers={"If-Match": '"7"'})) == (400, "bad_value")
