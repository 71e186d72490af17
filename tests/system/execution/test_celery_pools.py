"""A revoked Celery task that runs on, as on the pools `threads` and `solo`, is overlapped by no retry."""

from contextlib import ExitStack

import pytest
from celery import Celery

from tests.support.celery_workers import fleet_without_workers
from tests.support.rig import Rig
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def fleet(tmp_path, stack):
    return stack.enter_context(fleet_without_workers(tmp_path))


@pytest.fixture
def hold(fleet, tmp_path):
    with Rig(tmp_path, kill_after=20) as rig:
        yield lambda **keys: rig.start(
            celery={"broker": fleet.url, "task": "hold"}, params={"folder": str(tmp_path)}, **keys
        )
        (tmp_path / "release").touch()


def logged(run, text):
    return [line for line in run.texts if text in line]


def assert_retry_waits(run, fleet, why):
    run.task = run.task.model_copy(update={"timeout": None})
    run.start()
    assert why in wait_for(lambda: logged(run, "Waiting for the end of"), "the notice")[0]
    assert len(logged(run, "Sent hold")) == 1
    (fleet.folder / "release").touch()


@pytest.mark.parametrize(
    ("pools", "why"), [(["threads"], "pool 'threads'"), (["solo"], "pool 'solo'"), (["solo", "solo"], "pool 'solo'")]
)
def test_after_a_timeout_no_retry_sends_while_the_task_runs(fleet, stack, hold, pools, why):
    for pool in pools:
        stack.enter_context(fleet.worker(pool))
    run = hold(timeout="8s").wait()
    assert run.ending == ("failed", "timeout")
    assert why in logged(run, "A retry will wait")[0]
    assert run.again().ending == ("failed", "timeout")
    assert len(fleet.starts(fleet.folder)) == 1
    run.lines[:] = [line for line in run.lines if "Waiting" not in line.text]
    assert_retry_waits(run, fleet, why)
    assert run.wait().result == "released"
    assert len(fleet.starts(fleet.folder)) == 2


def test_a_task_that_someone_else_revoked_is_waited_for(fleet, stack, hold):
    stack.enter_context(fleet.worker("threads"))
    run = hold()
    wait_for(lambda: fleet.starts(fleet.folder) and logged(run, "Sent hold"))
    with Celery(broker=fleet.url, backend=fleet.url, set_as_current=False) as app:
        app.backend.mark_as_revoked(logged(run, "Sent hold")[0].split()[-1], "revoked")
    assert "was revoked" in run.wait().outcome.message
    assert_retry_waits(run, fleet, "pool 'threads'")
    assert run.wait().result == "released"


def test_the_wait_ends_when_the_busy_worker_dies(fleet, stack, hold):
    busy = stack.enter_context(fleet.worker("solo"))
    run = hold()
    wait_for(lambda: fleet.starts(fleet.folder))
    stack.enter_context(fleet.worker("solo"))
    run.cancel().start()
    wait_for(lambda: logged(run, "Waiting for the end of"))
    busy.kill()
    wait_for(lambda: len(fleet.starts(fleet.folder)) == 2, "the second start")


def test_a_revocation_that_no_worker_heard_is_not_trusted(fleet, stack, hold):
    run = hold()
    wait_for(lambda: logged(run, "Sent hold"))
    run.cancel()
    assert_retry_waits(run, fleet, "no Celery worker is running")
    stack.enter_context(fleet.worker("threads"))
    assert run.wait().result == "released"
