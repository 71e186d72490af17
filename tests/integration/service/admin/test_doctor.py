import shutil
from datetime import UTC, datetime

import pytest

from duly.app.node import Node
from duly.engine.maintenance.monitor_ping import MonitorPing
from duly.model.permissions import Actor
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from duly.store.runs import task_status
from duly.timing.instants import DAY
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def roomy_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: (10**12, 0, 10**12))


@pytest.fixture
def well(world, smtp):
    world.add_worker(roles=("scheduler",))
    world.save({"channels": {"default": {"mail": smtp.url}}, "locks": {"db": 1}}, job={})
    return world


def causes(world):
    """The virtual clock is far from the machine's."""
    return {found.check: found.cause for found in world.doctor() if found.check != "clock_skew"}


def test_a_sound_installation_has_no_findings_until_a_clock_is_off(well):
    assert well.at(datetime.now(UTC)).doctor() == []
    (found,) = well.after("1h").doctor()
    assert (found.check, "behind the store's" in found.cause) == ("clock_skew", True)


def test_missing_nodes_and_what_they_leave_undone_are_named(well):
    well.save(tick={"schedule": "every 1m"})
    well.run("job")
    well.claim()
    well.workers.pop()
    assert causes(well.after("2m")).keys() == {"no_scheduler", "overdue_schedules"}
    well.workers.clear()
    assert causes(well.after("1m")).keys() == {"no_node", "overdue_schedules", "stuck_runs"}
    well.add_worker(roles=("scheduler",))
    assert "no_worker" in causes(well)


def test_unserved_work_is_told_from_work_that_waits_for_another_reason(well):
    well.save(far={"host": "db1", "project": "secret"}, locked={"locks": "db"})
    well.hold_lock("db")
    well.run("far")
    well.run("locked")
    found = causes(well.after("5h"))
    assert found.pop("never_served").startswith("No node has served the host 'db1'")
    assert found == {
        "unserved": "No live worker on the host db1 serves the category default, and 1 run waits.",
        "overdue_runs": "Runs have been queued for over 15 minutes: run 2 of locked.",
        "held_lock": "tester has held the lock db by hand for 5h.",
    }
    assert "unserved" not in causes(well.acting_as(Actor("vic", "viewer", frozenset({"default"}))))


def test_a_long_run_is_stuck_only_if_that_is_unusual_for_it(well):
    for _ in range(3):
        well.run("job")
        claims = well.claim()
        well.after("30m").finish(claims)
    well.run("job")
    well.claim()
    assert causes(well.after("2h")) == {}
    assert "has run for 6h and usually takes 30m" in causes(well.after("4h"))["stuck_runs"]


def test_drafts_future_watermarks_and_unsent_alerts_are_named(well):
    well.save(load={"window": {"start": "*-1h"}})
    well.save(job={"command": "false"}, draft=True)
    with well.store.write() as tx:
        task_status.move_watermark(tx, "load", tx.now + DAY)
    well.run("job")
    well.work("failed")
    assert causes(well.after("6m")).keys() == {"undeployed", "future_watermark", "undelivered_alerts"}


def test_tasks_whose_failure_would_reach_nobody_are_named(world, smtp):
    assert "There is no channel" in causes(world)["no_channel"]
    world.save({"channels": {"ops": {"mail": smtp.url}}}, told={"notify": "ops"}, quiet={"notify": []}, unheard={})
    assert causes(world)["no_channel"].endswith("a failure of: unheard.")


def test_a_nearly_full_disk_is_a_finding(sqlite_world, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: (10**11, 0, 2**30))
    assert "1,024 MiB free" in causes(sqlite_world)["disk"]


def test_a_store_that_cannot_be_used_is_a_finding_and_no_error(tmp_path):
    (tmp_path / "duly.db").write_text("This is no database. " * 100)
    (found,) = Service(Store(f"sqlite:///{tmp_path}/duly.db"), Settings()).doctor()
    assert (found.check, "damaged" in found.cause) == ("store", True)


def test_the_heartbeat_is_sent_only_while_the_node_is_healthy_and_follows_redirects(web):
    health = [False, True]
    pinger = MonitorPing(Settings(heartbeat_url=f"http://{web.address}/moved"), lambda: health.pop(0))
    assert ([pinger.step(), pinger.step()], web.requests) == ([1, 5], [])
    assert (pinger.step(), [path for _, path, _ in web.requests]) == (60, ["/moved", "/here"])


def test_a_heartbeat_that_fails_is_logged_once_and_tried_again_soon(web, caplog):
    web.status = 500
    pinger = MonitorPing(Settings(heartbeat_url=f"http://{web.address}/ping"), lambda: True)
    assert [pinger.step() for _ in range(3)] == [1, 5, 5]
    assert caplog.text.count("status 500") == 1


def test_a_real_node_ends_a_hanging_job_mails_once_and_pings(store_url, smtp, web):
    settings = Settings(heartbeat_url=f"http://{web.address}/ping", heartbeat_every="100ms", poll="100ms")
    store = Store(store_url)
    service, node = Service(store, settings), Node(store, settings, ["scheduler", "worker"])
    expect = {"max_runtime": {"limit": "200ms", "then": ["notify", "fail"]}}
    service.define(
        {"channels": {"default": {"mail": smtp.url}}, "tasks": {"hang": {"command": "sleep 60", "expect": expect}}}
    )
    run = service.run("hang")
    node.start()
    try:
        wait_for(lambda: service.show_run(run.id).ended_at and web.requests and not service.alerts(undelivered=True))
        assert (service.show_run(run.id).reason, smtp.subjects) == ("max_runtime", ["hang ran too long"])
    finally:
        node.stop()
        store.close()
