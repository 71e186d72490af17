import json
import subprocess
import sys
import time
import uuid

import pytest

from duly.execution.actions.errors import ActionFailed
from tests.support.actions import act as act
from tests.support.celery_workers import fleet as fleet
from tests.support.rig import Rig, is_gone
from tests.support.waiting import wait_for

CRASHING_WORKER = """
import json, os, sys
from tests.support.actions import Runner
url, folder, saves = sys.argv[1:]
def save_note(key, value):
    if ("sent_at" in value) and saves == "1":
        os._exit(0)
    print(json.dumps(value), flush=True)
    if "sent_at" in value:
        os._exit(0)
act = Runner(folder)
act.save_note = save_note
act("celery", {"broker": url, "task": "hold", "args": [folder]})
"""


def task(fleet, name, **more):
    return "celery", {"broker": fleet.url, "task": name, **more}


def test_a_task_gets_params_and_window_and_gives_its_result(act, fleet, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    result = act(*task(fleet, "echo", args=[1]), params={"a": 2}, window=("2027-01-05T08:00Z", "2027-01-05T09:00Z"))
    assert result == [
        [1],
        {"a": 2, "window_start": "2027-01-05T08:00:00+00:00", "window_end": "2027-01-05T09:00:00+00:00"},
    ]


@pytest.mark.parametrize(("name", "message"), [("fail", "ValueError.*no such region"), ("absent", "never registered")])
def test_a_retry_after_a_failure_sends_a_new_task(act, fleet, name, message):
    for attempt in 1, 2:
        with pytest.raises(ActionFailed, match=message):
            act(*task(fleet, name), attempt=attempt)
    assert len({text for _, text in act.lines if text.startswith("Sent")}) == 2


@pytest.mark.parametrize("saves", [1, 2])
def test_the_same_task_is_picked_up_after_our_worker_died(act, fleet, tmp_path, request, monkeypatch, saves):
    command = [sys.executable, "-c", CRASHING_WORKER, fleet.url, tmp_path, str(saves)]
    notes = subprocess.check_output(command, cwd=request.config.rootpath).splitlines()
    act.notes["celery"] = json.loads(notes[-1])
    wait_for(lambda: fleet.starts(tmp_path))
    monkeypatch.setattr(act, "log", lambda *_: (tmp_path / "release").touch())
    assert act(*task(fleet, "hold", args=[str(tmp_path)]), attempt=2) == "released"
    assert len(fleet.starts(tmp_path)) == 1


def test_a_task_that_was_noted_but_never_sent_is_sent(act, fleet):
    act.notes["celery"] = {"id": str(uuid.uuid4())}
    assert act(*task(fleet, "echo"), attempt=2) == [[], {}]
    assert "may never have been sent" in act.warnings()[0]


def test_an_expired_result_fails_the_attempt_instead_of_hanging(act, fleet):
    act.notes["celery"] = {"id": str(uuid.uuid4()), "sent_at": time.time() - 2 * 86_400}
    with pytest.raises(ActionFailed, match="may have expired"):
        act(*task(fleet, "echo"), attempt=2)
    assert act.notes["celery"] is None


def test_a_cancel_revokes_the_task_and_a_retry_sends_a_new_one(fleet, tmp_path):
    with Rig(tmp_path, kill_after=10) as rig:
        run = rig.start(celery={"broker": fleet.url, "task": "hold"}, params={"folder": str(tmp_path)})
        [pid] = wait_for(lambda: fleet.starts(tmp_path))
        assert run.cancel().ending == ("cancelled", "by_hand")
        wait_for(lambda: is_gone(pid), "the task's process to end")
        (tmp_path / "release").touch()
        assert run.again().result == "released"
    assert len(fleet.starts(tmp_path)) == 2


def test_without_waiting_the_task_is_only_sent(act, fleet):
    assert act(*task(fleet, "echo", queue="idle"), "preview")[0].startswith("send echo() to the queue idle")
    assert act(*task(fleet, "echo", queue="idle", wait=False)) == {"id": act.notes["celery"]["id"]}
    assert fleet.redis.llen("idle") == 1


def test_a_broker_that_refuses_leaves_no_note(act, fleet):
    with pytest.raises(ActionFailed, match="cannot use the Celery broker") as failure:
        act("celery", {"broker": fleet.url.replace("//", "//me:s3cret@"), "task": "echo"})
    assert "s3cret" not in str(failure.value)
    assert act.notes == {}


def test_the_missing_extra_is_named(act, monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    with pytest.raises(ActionFailed, match="celery extra"):
        act("celery", {"broker": "memory://", "task": "echo"})
