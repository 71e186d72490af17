"""The `webhook` trigger, through the web application."""

import base64
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from duly.errors import InvalidDefinition
from duly.model.permissions import Actor
from duly.service.triggers import rate_limit
from duly.transitions.alerts.alerts import remind
from tests.support.api import Site, refusal
from tests.support.triggers import alerted, monitor

SECRET = "It's a Secret to Everybody"
BEARER = {"Authorization": f"Bearer {SECRET}"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json"}


class Hook:
    def __init__(self, world, folder):
        self.world, self.folder = world, folder
        self.client = Site(world).stranger()
        self.save()

    def save(self, shared=None, secret="${env:HOOK_SECRET}", **schedule):
        task = {"command": 'cp "$DULY_CAUSE_FILE" cause.json', "folder": str(self.folder)}
        return self.world.save(shared, deploy={**task, "schedule": {"webhook": {"secret": secret}, **schedule}})

    def post(self, body=b"{}", headers=BEARER, task="deploy"):
        return self.client.post(f"/hooks/{task}", content=body, headers=headers)

    def github(self, body, event="push", delivery="72d3162e", **headers):
        signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        sent = {"X-Hub-Signature-256": signature, "X-GitHub-Event": event, "X-GitHub-Delivery": delivery}
        return self.post(body, {**JSON, **sent, **headers})

    def seen_by_the_job(self):
        assert self.world.work(really=True) == ["deploy"]
        return json.loads((self.folder / "cause.json").read_text())


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)


@pytest.fixture
def hook(world, tmp_path):
    return Hook(world, tmp_path)


@pytest.fixture
def quick(sqlite_world, tmp_path):
    return Hook(sqlite_world, tmp_path)


def test_a_delivery_is_committed_and_its_body_is_only_data(hook):
    body = {"ref": "$(touch pwned) ${env:HOOK_SECRET} {item} \0 é"}
    answer = hook.github(json.dumps(body).encode())
    assert (answer.status_code, answer.json()["state"], answer.json()["origin"]) == (202, "queued", "webhook")
    assert [run.id for run in hook.world.runs()] == [answer.json()["id"]]
    cause = hook.seen_by_the_job()
    assert (cause["type"], cause["event"], cause["delivery"], cause["body"]) == ("webhook", "push", "72d3162e", body)


def test_the_example_in_githubs_manual_is_accepted(quick):
    signed = {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert quick.post(b"Hello, World!", signed).json()["cause"]["body"] == "Hello, World!"
    assert quick.post(b"Hello, world!", signed).status_code == 401


def test_githubs_ping_is_answered_and_starts_nothing(quick):
    assert quick.github(b'{"zen": "Keep it logically awesome."}', event="ping").status_code == 200
    assert quick.post(headers={"X-GitHub-Event": "ping"}).status_code == 401
    assert quick.world.runs() == []


def test_githubs_form_encoding_gives_the_same_body(quick):
    body = {"message": "a+b & c=é"}
    assert quick.github(urlencode({"payload": json.dumps(body)}).encode(), **FORM).json()["cause"]["body"] == body


def test_gitlabs_signing_token_is_checked_with_its_time(quick):
    key = b"0123456789abcdef0123456789abcdef"
    quick.save(secret="whsec_" + base64.b64encode(key).decode())
    sent_at = int(quick.world.now.timestamp())
    signature = base64.b64encode(hmac.new(key, f"id1.{sent_at}.{{}}".encode(), "sha256").digest()).decode()
    headers = {"webhook-id": "id1", "webhook-timestamp": str(sent_at), "webhook-signature": f"v1,b2xk v1,{signature}"}
    assert quick.post(b"{}", headers).status_code == 202
    assert quick.post(b"{}", {**headers, "webhook-id": "id2"}).status_code == 401
    quick.world.after("6m")
    assert quick.post(b"{}", headers).status_code == 401


@pytest.mark.parametrize("header", ["X-GitHub-Delivery", "Idempotency-Key", "webhook-id", "X-Gitlab-Event-UUID"])
def test_a_repeated_id_makes_no_second_run(quick, header):
    answers = [quick.post(headers={"X-Gitlab-Token": SECRET, header: each}) for each in "aab"]
    assert [each.json()["id"] for each in answers] == [1, 1, 2]
    assert [each.headers["Idempotent-Replayed"] for each in answers] == ["false", "true", "false"]


def test_gitlabs_recursive_events_share_an_id_and_each_runs(quick):
    headers = {"X-Gitlab-Token": SECRET, "X-Gitlab-Event-UUID": "same", "X-Gitlab-Event": "Push Hook"}
    assert [quick.post(body, headers).json()["id"] for body in (b'{"n": 1}', b'{"n": 2}')] == [1, 2]


def test_an_id_outlives_its_run_and_an_edit(hook):
    for delivery in "ab":
        hook.github(b"{}", delivery=delivery)
    hook.world.work()
    hook.world.after("3d").purge(keep=0)
    hook.save(overlap="allow")
    assert hook.github(b"{}", delivery="a").status_code == 200
    assert hook.world.runs(state="pending") == []


def test_the_same_delivery_at_two_nodes_at_once_makes_one_run(hook):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: hook.github(b"{}").json()["id"], range(6)))
    assert answers == [run.id for run in hook.world.runs()] * 6


def test_all_that_a_sender_may_not_know_gets_one_answer(hook, monkeypatch):
    hook.world.save(plain={}, unset={"schedule": {"webhook": {"secret": "${env:NOT_SET}"}}})
    hook.world.save(draft=True, drafted={"schedule": {"webhook": {"secret": "${env:HOOK_SECRET}"}}})
    answers = [hook.post(task=task) for task in ("nope", "plain", "drafted", "unset", "%00")]
    answers += [hook.post(headers=each) for each in ({}, {"X-Gitlab-Token": b"\xe9"}, {"Authorization": "Bearer x"})]
    monkeypatch.setenv("HOOK_SECRET", "")
    answers.append(hook.post(headers={"Authorization": "Bearer "}))
    assert len({(each.status_code, each.text, str(each.headers)) for each in answers}) == 1
    assert (answers[0].status_code, hook.world.runs()) == (401, [])


def test_deliveries_queue_behind_a_running_one_without_limit(quick):
    quick.post()
    running = quick.world.claim()
    assert {quick.post().json()["state"] for _ in range(102)} == {"queued"}
    assert quick.world.finish(running).claim()[0].run.id == 2


def test_a_delivery_to_a_paused_task_is_skipped_and_can_be_retried(hook):
    hook.world.pause("deploy")
    first, second = (hook.post(json.dumps({"n": n})).json() for n in (1, 2))
    assert [(run["state"], run["reason"], run["count"]) for run in (first, second)] == [("skipped", "paused", 1)] * 2
    hook.world.resume("deploy")
    hook.world.add_worker(["web"])
    assert hook.world.why("deploy").command == f"duly retry {second['id']}"
    hook.world.retry(first["id"])
    assert hook.seen_by_the_job()["body"] == {"n": 1}


@pytest.mark.parametrize(
    "schedule, reason",
    [({"calendar": "sundays"}, "calendar"), ({"start": "2027-02-01"}, "not_active"), ({"end": "*+1s"}, "not_active")],
)
def test_a_delivery_outside_the_schedule_is_skipped(quick, schedule, reason):
    quick.save({"calendars": {"sundays": {"weekdays": "sun"}}}, **schedule)
    quick.world.after("1m")
    assert quick.post().json()["reason"] == reason


def test_a_large_body_reaches_the_job_and_stays_out_of_lists(hook):
    body = {"commits": ["x" * 1000] * 3000}
    run_id = hook.post(json.dumps(body)).json()["id"]
    assert "body" not in hook.world.runs()[0].cause
    assert hook.world.show_run(run_id).cause["body"] == hook.seen_by_the_job()["body"] == body


def test_a_function_gets_a_large_body(quick):
    (quick.folder / "hook_jobs.py").write_text("def size(ctx):\n    return len(ctx.cause['body'])\n")
    task = {"python": "hook_jobs:size", "folder": str(quick.folder), "schedule": {"webhook": {"secret": SECRET}}}
    quick.world.save(deploy=task)
    quick.post("é" * 2_500_000)
    quick.world.work(really=True)
    assert quick.world.show_run(1).result == 2_500_000


@pytest.mark.parametrize(
    "body, headers, expected",
    [
        (b"", {}, None),
        (b'{"a": 1}', FORM, {"a": 1}),
        (b"\xef\xbb\xbf[1]", {"Content-Type": "Application/JSON; charset=utf-8"}, [1]),
        (b"a=1&b=&a=2", FORM, {"a": ["1", "2"], "b": ""}),
        (b"{plain", {"Content-Type": "text/plain"}, "{plain"),
    ],
)
def test_bodies_as_clients_send_them(quick, body, headers, expected):
    assert quick.post(body, {**BEARER, **headers}).json()["cause"]["body"] == expected


@pytest.mark.parametrize(
    "body", [b"{", b"[NaN]", b"[1e999]", b'"\\ud800"', b"\xff", b"[" * 60 + b"]" * 60, b"[" * 99_999], ids=range(7)
)
def test_a_body_that_cannot_be_read_is_refused(quick, body):
    assert refusal(quick.post(body, {**BEARER, **JSON})) == (400, "bad_value")
    assert quick.world.runs() == []


def test_size_and_rate_are_limited(hook, monkeypatch):
    assert refusal(hook.post(b"x" * (5 * 2**20 + 1))) == (413, "too_large")
    monkeypatch.setattr(rate_limit, "RUNS_PER_MINUTE", 2)
    hook.github(b"{}")
    hook.world.after("20s")
    hook.post()
    refused = hook.post()
    assert (refusal(refused), refused.headers["Retry-After"]) == ((429, "throttled"), "40")
    assert hook.github(b"{}").status_code == 202  # a repeat is still answered
    hook.world.after("40s")
    assert hook.post().status_code == 202


def test_a_secret_that_the_web_node_lacks_shows_and_alerts(hook, monkeypatch):
    world = hook.world
    assert world.why("deploy").cause == "no_web" and "no_web" in [each.check for each in world.doctor()]
    web, other = world.add_worker(["web"]), world.add_worker(["web"])
    with monkeypatch.context() as patch:
        patch.delenv("HOOK_SECRET")
        monitor(monitor(world, web, serves_web=True).after("10s"), web, serves_web=True)
    monitor(world, other, serves_web=True)
    assert "HOOK_SECRET is not set" in world.why("deploy").text
    assert "bad_trigger" in [each.check for each in world.doctor()]
    monitor(world, web, serves_web=True)
    assert world.why("deploy").cause == "waiting_for_webhook"
    assert alerted(world) == ["The trigger of deploy does not work", "The trigger of deploy works again"]


def test_no_secret_shows_in_a_definition(quick):
    world = quick.world
    assert "${env:HOOK_SECRET}" in world.export() and SECRET not in world.export()
    applied = quick.save(secret="plain-words")
    assert "stored as it is written" in applied.warnings[0]
    operator = world.acting_as(Actor("op", "operator"))
    shown = [applied, operator.show("deploy"), operator.history("deploy"), operator.audit(), operator.tasks()]
    shown += [operator.export(format=each) for each in ("yaml", "json", "csv")]
    assert "plain-words" not in repr(shown)
    with pytest.raises(InvalidDefinition, match="hidden from you"):
        world.import_text(operator.export(), format="yaml", overwrite=True)


def test_a_failed_delivery_is_reminded_of_until_its_own_run_succeeds(hook):
    world = hook.world
    for state in "failed", "succeeded":
        hook.post()
        world.work(state)
    world.retry(1)
    world.work("failed")
    with world.after("25h").store.write() as tx:
        remind(tx, tx.now, 10)
    assert alerted(world) == ["deploy failed", "deploy is still failing"]
    assert world.alerts()[0].cause == "1 failed run has not been repaired: run 1."
    world.retry(1)
    world.work()
    assert alerted(world)[2:] == ["deploy has recovered"]


def test_a_key_that_was_used_for_another_body_is_refused(quick):
    answers = [quick.post(body, {**BEARER, "Idempotency-Key": "k"}) for body in (b"one", b"two", b"one")]
    assert [each.status_code for each in answers] == [202, 409, 202]
    assert len(quick.world.runs()) == 1


def test_a_number_that_is_too_long_is_refused_in_the_senders_terms(quick):
    answer = quick.post(b'{"n": %s}' % (b"1" * 5000))
    assert answer.status_code == 400 and "5,000 digits, which is too long. Send it as a string." in answer.text


def test_an_overlap_that_skips_deliveries_gets_a_warning(quick):
    assert "deliveries that come during a run are not processed" in quick.save(overlap="skip").warnings[0]
