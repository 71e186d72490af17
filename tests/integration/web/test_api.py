from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Site, refusal

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def admin(sqlite_world):
    return Site(sqlite_world).client()


def test_following_next_walks_a_list_once(sqlite_world, admin):
    sqlite_world.save(**{name: {} for name in "abcd"})
    for name in "dcba":
        sqlite_world.run(name)
    for path, key, total in (("/api/v1/tasks", "name", 4), ("/api/v1/runs", "task", None)):
        first = admin.get(path, params={"limit": 2}).json()
        second = admin.get(path, params={"limit": 2, "offset": first["next"]}).json()
        assert [item[key] for item in first["items"] + second["items"]] == list("abcd")
        assert (first["total"], second["next"]) == (total, None)


def test_requests_with_one_key_start_one_run(world):
    world.save(a={})
    site = Site(world)
    client = site.client("operator")

    def start(sender=client, **params):
        return sender.post("/api/v1/tasks/a/runs", json={"params": params}, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        answers = [each.result() for each in [pool.submit(start, x=1, y=2) for _ in range(4)]]
    assert sorted(answer.headers["Idempotent-Replayed"] for answer in answers) == ["false", "true", "true", "true"]
    assert {answer.json()["id"] for answer in (*answers, start(y=2, x=1))} == {run.id for run in world.runs()} == {1}
    assert refusal(start(x=2)) == (409, "key_reused")
    assert start(site.client("operator"), x=1, y=2).json()["id"] == 2
    world.after("1d")
    assert start(x=2).json()["id"] == 3


def test_a_refused_start_does_not_use_up_its_key(sqlite_world, admin):
    key = {"Idempotency-Key": "k"}
    assert admin.post("/api/v1/tasks/a/runs", headers=key).status_code == 404
    sqlite_world.save(a={})
    assert admin.post("/api/v1/tasks/a/runs", headers=key).headers["Idempotent-Replayed"] == "false"


def test_a_bad_definition_is_refused_with_each_error_and_its_line(sqlite_world, admin):
    text = "tasks:\n  good: {command: 'true'}\n  bad:\n    command: 'true'\n    timout: 1h\n"
    for path in ("/api/v1/validate", "/api/v1/apply"):
        answer = admin.post(path, json={"text": text})
        assert refusal(answer) == (422, "invalid_definition")
        (problem,) = answer.json()["error"]["problems"]
        assert (problem["path"], problem["line"]) == ("tasks.bad", 5) and "'timeout'" in problem["message"]
    assert sqlite_world.tasks() == []


def test_a_path_is_taken_as_text_and_never_opened(sqlite_world, admin, tmp_path):
    (file := tmp_path / "tasks.yaml").write_text("tasks: {a: {command: 'true'}}")
    assert admin.post("/api/v1/apply", json={"text": str(file)}).status_code == 422
    assert sqlite_world.tasks() == []
    admin.post("/api/v1/apply", json={"text": file.read_text()})
    assert sqlite_world.show("a").source == "web"


@pytest.mark.parametrize("to", [None, 5, ["10:00"]])
def test_a_watermark_that_is_not_text_is_an_invalid_request(sqlite_world, admin, to):
    sqlite_world.save(a={"window": {"start": "*-1h"}})
    answer = admin.put("/api/v1/tasks/a/watermark", json={"to": to})
    assert refusal(answer) == (422, "invalid_request")
    assert [problem["path"] for problem in answer.json()["error"]["problems"]] == ["to"]


def test_pausing_and_resuming_list_own_pauses_only_if_there_are_some(sqlite_world, admin):
    sqlite_world.save(a={}, b={})
    assert admin.post("/api/v1/pause", json={"all": True}).json() == {"changed": ["a", "b"]}
    assert refusal(admin.post("/api/v1/pause", json={"all": True, "keep_own": True})) == (422, "invalid_request")
    paused = admin.post("/api/v1/tasks/a/pause", json={"reason": "broken"}).json()
    assert (paused["changed"], [each["pause_reason"] for each in paused["own_pauses"]]) == ([], ["broken"])
    resumed = admin.post("/api/v1/resume", json={"all": True, "keep_own": True}).json()
    assert resumed == {"changed": ["b"], "own_pauses": paused["own_pauses"]}


def test_a_parameter_may_spell_the_escape_of_nul_but_not_hold_one(sqlite_world, admin):
    sqlite_world.save(a={})

    def start(text):
        return admin.post("/api/v1/tasks/a/runs", json={"params": {"text": text}})

    assert sqlite_world.show_run(start("\\u0000").json()["id"]).params == {"text": "\\u0000"}
    assert [start(text).status_code for text in ("\0", "\\\0")] == [400, 400]


def test_a_misplaced_or_misspelt_dry_run_changes_nothing(sqlite_world, admin):
    body = {"text": "tasks: {a: {command: 'true'}}"}
    assert refusal(admin.post("/api/v1/apply?dry_run=true", json=body)) == (400, "bad_value")
    assert refusal(admin.post("/api/v1/apply", json={**body, "dryrun": True})) == (422, "invalid_request")
    assert admin.post("/api/v1/apply", json={**body, "dry_run": True}).json()["changes"][0]["action"] == "add"
    assert sqlite_world.tasks() == []


def test_skipping_data_needs_confirmation_by_a_code_of_its_own(sqlite_world, admin):
    sqlite_world.save(a={"window": {"start": "*-2d"}})
    path = "/api/v1/tasks/a/watermark"
    assert refusal(admin.put(path, json={"to": "*-1d"})) == (409, "needs_confirmation")
    assert admin.put(path, json={"to": "*-1d", "skip_data": True}).status_code == 200
    assert admin.get(path).json()["watermark"] == "2027-01-03T10:00:00.000000+00:00"


@pytest.mark.parametrize(
    ("content", "headers", "words"),
    [
        (b'{"params": ', JSON, "not JSON"),
        (b'{"force": true}', {"Content-Type": "application/x-www-form-urlencoded"}, "Content-Type"),
        (b'{"params": {"a": NaN}}', JSON, "JSON"),
        (b'{"params": {"a": "\\ud800"}}', JSON, "half of a character"),
        (b'{"\\ud800": 1}', JSON, "half of a character"),
        (b"[" * 100_000, JSON, "body"),
        (b'{"params": {"a": ' + b"[" * 400 + b"]" * 400 + b"}}", JSON, "nested"),
    ],
    ids=["cut off", "a form", "NaN", "half a character", "half a character as a key", "endless", "deep"],
)
def test_a_body_that_cannot_be_read_starts_nothing(sqlite_world, admin, content, headers, words):
    sqlite_world.save(a={})
    answer = admin.post("/api/v1/tasks/a/runs", content=content, headers=headers)
    assert refusal(answer)[0] in (400, 422) and words in answer.json()["error"]["message"]
    assert sqlite_world.runs() == []


def test_metrics_report_what_waits_what_failed_and_how_late_the_scheduler_is(world):
    world.save(bad={"project": "plant"}, good={"window": {"start": "*-1d"}}, late={"schedule": "30 10 * * *"})
    for name, state in (("bad", "failed"), ("good", "succeeded")):
        world.run(name)
        world.finish(world.claim(), state)
    succeeded_at = world.now.timestamp()
    world.at("10:29").run("bad")
    world.finish(world.claim(), "failed").run("good")
    world.at("10:31")
    viewer = Site(world).client("viewer")
    families = list(text_string_to_metric_families(viewer.get("/metrics").text))
    assert all(family.name.startswith("duly_") for family in families)
    found = {(each.name[5:], *each.labels.values()): each.value for family in families for each in family.samples}
    expected = {
        ("tasks", "error"): 1,
        ("nodes", "worker"): 1,
        ("nodes", "scheduler"): 0,
        ("scheduler_lag_seconds",): 60,
        ("runs", "default", "queued"): 1,
        ("runs", "plant", "queued"): 0,
        ("queue_wait_seconds", "default"): 120,
        ("recent_runs", "plant", "failed"): 1,
        ("task_consecutive_failures", "plant", "bad"): 2,
        ("task_last_success_timestamp_seconds", "default", "good"): succeeded_at,
        ("task_watermark_timestamp_seconds", "default", "good"): succeeded_at,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert "duly_task_" not in viewer.get("/metrics?tasks=false").text


def test_a_timed_pause_takes_the_words_of_the_command_line(sqlite_world):
    sqlite_world.save(a={}, b={})
    client = Site(sqlite_world).client("operator")
    assert client.post("/api/v1/tasks/a/pause", json={"for": "2h"}).json() == {
        "changed": ["a"],
        "notes": ["Paused a from 2027-01-04 10:00 UTC until 2027-01-04 12:00 UTC."],
    }
    assert client.post("/api/v1/pause", json={"tasks": ["b"], "from": "22:00", "until": "02:00"}).status_code == 200
    listed = [(each["task"], each["ends_at"][:16]) for each in client.get("/api/v1/pauses").json()["items"]]
    assert listed == [("a", "2027-01-04T12:00"), ("b", "2027-01-05T02:00")]
    assert client.post("/api/v1/resume", json={"all": True, "for": "2h"}).status_code == 422
    assert [each["task"] for each in client.post("/api/v1/pauses/cancel", json={"all": True}).json()] == ["b"]


def test_keyed_runs_are_queued_in_bulk_moved_found_held_and_cancelled(sqlite_world, admin):
    sqlite_world.save(remind={})
    runs = "/api/v1/tasks/remind/runs"
    batch = admin.post(f"{runs}/batch", json={"runs": [{"key": "a", "params": {"n": 1}}, {"key": "b"}]})
    assert (batch.status_code, [run["created"] for run in batch.json()]) == (201, [True, True])
    moved = admin.post(runs, json={"key": "a", "due": "*+3d", "replace": True})
    assert (moved.status_code, moved.json()["id"], sqlite_world.show_run(1).params) == (200, 1, {"n": 1})
    assert [run["due_at"][:10] for run in admin.get("/api/v1/runs?key=a").json()["items"]] == ["2027-01-07"]
    for times in {}, {"for": "1h"}:
        admin.post("/api/v1/tasks/remind/pause", json={"hold_all": True, **times})
        assert sqlite_world.claim() == []
        sqlite_world.resume("remind")
    assert admin.post("/api/v1/runs/cancel", json={"key": "b"}).json()["state"] == "cancelled"
    assert refusal(admin.post("/api/v1/runs/cancel", json={"key": "b"})) == (404, "not_found")
